using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using Scriptlift.Interop;

namespace Scriptlift.Internal
{
    /// <summary>
    /// The user data of a C callback. IL2CPP lets C call only static methods, so each type of callback has one static
    /// <i>trampoline</i>, which finds the host's delegate here.
    /// </summary>
    /// <remarks>
    /// C holds a weak reference. A host's delegate usually refers to its machine, so a strong one would keep a machine
    /// that is never disposed from being finalised.
    /// </remarks>
    internal sealed unsafe class Callback
    {
        private static readonly IntPtr releasePointer = Pointer<ReleaseFunction>(Release);

        private readonly HashSet<Callback> owner;

        private Callback(object function, TextBuffers texts, HashSet<Callback> owner)
        {
            Function = function;
            Texts = texts;
            this.owner = owner;
        }

        [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
        private delegate void ReleaseFunction(void* user);

        /// <summary>The host's delegate or object.</summary>
        public object Function { get; }

        /// <summary>The buffers for the text that the function is given.</summary>
        public TextBuffers Texts { get; }

        /// <summary>
        /// Creates the user data for a function. Pass it exactly once to the C library, which releases it.
        /// </summary>
        public static sl_user User(object function, TextBuffers texts, HashSet<Callback> owner)
        {
            var callback = new Callback(function ?? throw new ArgumentNullException(nameof(function)), texts, owner);
            owner.Add(callback);
            IntPtr reference = GCHandle.ToIntPtr(GCHandle.Alloc(callback, GCHandleType.Weak));
            return new sl_user { data = (void*)reference, release = releasePointer };
        }

        /// <summary>
        /// Returns the callback behind C's user data. It is null only while its owner is being finalised.
        /// </summary>
        public static Callback From(void* user) => (Callback)GCHandle.FromIntPtr((IntPtr)user).Target;

        /// <summary>Returns an address at which C can call a trampoline for as long as the process lives.</summary>
        public static IntPtr Pointer<TDelegate>(TDelegate trampoline) where TDelegate : Delegate
        {
            GCHandle.Alloc(trampoline);
            return Marshal.GetFunctionPointerForDelegate(trampoline);
        }

        [MonoPInvokeCallback(typeof(ReleaseFunction))]
        private static void Release(void* user)
        {
            var reference = GCHandle.FromIntPtr((IntPtr)user);
            if (reference.Target is Callback callback)
            {
                callback.owner.Remove(callback);
            }
            reference.Free();
        }
    }

    /// <summary>Marks a method that C calls. Mono's and IL2CPP's ahead-of-time compilers know it by its name.</summary>
    [AttributeUsage(AttributeTargets.Method)]
    internal sealed class MonoPInvokeCallbackAttribute : Attribute
    {
        public MonoPInvokeCallbackAttribute(Type delegateType) => DelegateType = delegateType;

        public Type DelegateType { get; }
    }
}
