using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Scriptlift.Internal
{
    /// <summary>Owns one of the C library's handles, and the callbacks that have been given to it.</summary>
    internal sealed unsafe class NativeHandle<T> : SafeHandle where T : unmanaged
    {
        private readonly Action<IntPtr> free;

        public NativeHandle(T* pointer, Action<IntPtr> free) : base(IntPtr.Zero, ownsHandle: true)
        {
            this.free = free;
            SetHandle((IntPtr)pointer);
        }

        /// <summary>Keeps the callbacks alive, since the C library has only weak references to them.</summary>
        public HashSet<Callback> Callbacks { get; } = new HashSet<Callback>();

        public override bool IsInvalid => handle == IntPtr.Zero;

        /// <summary>Lends the pointer for one call. It throws if the handle has been disposed.</summary>
        public Lease<T> Lease()
        {
            bool isAdded = false;
            DangerousAddRef(ref isAdded);
            return new Lease<T>(this);
        }

        protected override bool ReleaseHandle()
        {
            free(handle);
            return true;
        }
    }

    /// <summary>
    /// A lease of a handle's pointer, which is valid until the lease is disposed. If a callback disposes the handle
    /// meanwhile, the handle is freed only when the lease ends.
    /// </summary>
    internal readonly unsafe ref struct Lease<T> where T : unmanaged
    {
        private readonly SafeHandle owner;

        public Lease(SafeHandle owner) => this.owner = owner;

        public static implicit operator T*(Lease<T> lease) => (T*)lease.owner.DangerousGetHandle();

        public void Dispose() => owner.DangerousRelease();
    }
}
