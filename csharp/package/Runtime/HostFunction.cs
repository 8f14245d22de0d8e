using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>
    /// A host function that reads its arguments from a <see cref="HostCall"/>. It returns <see cref="Value.None"/>
    /// for no result.
    /// </summary>
    public delegate Value DynamicFunction(HostCall call);

    /// <summary>A function that scripts can call, with its signature.</summary>
    /// <remarks>
    /// The parameters and the result of a typed delegate can be <c>bool</c>, <c>int</c>, <c>float</c>,
    /// <see cref="System.Numerics.Vector3"/>, <see cref="ScriptObject"/>, <see cref="ScriptArray"/>,
    /// <see cref="ScriptFunction"/>, or text. Text is a <see cref="ScriptText"/>, a <c>string</c> or an
    /// <c>ArraySegment&lt;byte&gt;</c>. A call allocates only for a parameter of the last two types.
    /// </remarks>
    public abstract unsafe partial class HostFunction
    {
        internal static readonly IntPtr TypedPointer = Callback.Pointer<sl_untagged_fn>(CallTyped);
        internal static readonly IntPtr DynamicPointer = Callback.Pointer<sl_host_fn>(CallDynamic);

        private HostFunction()
        {
        }

        /// <summary>
        /// The signature, in the letters that <see cref="Native.sl_bind"/> describes, or null if the function takes
        /// any arguments.
        /// </summary>
        public abstract string? Signature { get; }

        /// <summary>Whether the function is called through <see cref="TypedPointer"/>.</summary>
        internal bool IsTyped => this is Typed;

        /// <summary>
        /// Wraps a function whose types vary, or that needs to know more about its call than the arguments.
        /// </summary>
        /// <param name="signature">
        /// The letters that <see cref="Native.sl_bind"/> describes. For Daedalus and GSC, null takes any arguments.
        /// </param>
        /// <param name="function">The function.</param>
        public static HostFunction Dynamic(string? signature, DynamicFunction function) =>
            new Untyped(signature, function ?? throw new ArgumentNullException(nameof(function)));

        [MonoPInvokeCallback(typeof(sl_untagged_fn))]
        private static int CallTyped(void* user, sl_machine* machine, sl_untagged* arguments, sl_untagged* result)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                ((Typed)callback.Function).Invoke(arguments, result, texts.Buffer);
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        [MonoPInvokeCallback(typeof(sl_host_fn))]
        private static int CallDynamic(void* user, sl_machine* machine, sl_list_sl_value arguments, sl_answer* answer)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                Value result = ((Untyped)callback.Function).Function(new HostCall(machine, arguments, texts.Buffer));
                return result.Answer(answer, texts.Buffer.Encoding);
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        /// <summary>A typed delegate. HostFunction.g.cs has a subclass for each number of parameters.</summary>
        private abstract class Typed : HostFunction
        {
            public abstract void Invoke(sl_untagged* arguments, sl_untagged* result, TextBuffer texts);
        }

        private sealed class Untyped : HostFunction
        {
            public Untyped(string? signature, DynamicFunction function)
            {
                Signature = signature;
                Function = function;
            }

            public override string? Signature { get; }

            public DynamicFunction Function { get; }
        }
    }
}
