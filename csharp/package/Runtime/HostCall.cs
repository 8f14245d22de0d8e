using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>A script's call of a <see cref="DynamicFunction"/>.</summary>
    public readonly unsafe ref struct HostCall
    {
        private readonly sl_machine* machine;
        private readonly sl_list_sl_value arguments;
        private readonly TextBuffer texts;

        internal HostCall(sl_machine* machine, sl_list_sl_value arguments, TextBuffer texts)
        {
            this.machine = machine;
            this.arguments = arguments;
            this.texts = texts;
        }

        /// <summary>The number of arguments. For a method that is bound by name, the first is the receiver.</summary>
        public int Count => (int)arguments.count;

        /// <summary>The name that the script has called.</summary>
        public ScriptText Name => texts.Add(Describe().name);

        /// <summary>Whether the script has called a method.</summary>
        public bool IsMethod => Describe().is_method != 0;

        /// <summary>The receiver, if the call is of a method. Otherwise, in GSC, the caller's <c>self</c>.</summary>
        public Value Receiver
        {
            get
            {
                sl_value receiver = Describe().receiver;
                return Value.FromNative(&receiver, texts);
            }
        }

        /// <summary>The instance that is calling, in a VM that has instances.</summary>
        public Instance? Instance
        {
            get
            {
                sl_call call = Describe();
                return call.has_instance != 0 ? new Instance(call.instance) : null;
            }
        }

        /// <summary>
        /// The details of a poll, or null if this call is not one. A poll calls a Pathologic native again after it
        /// has answered <see cref="Value.Wait"/>. The parts are the state that it answered with, the seconds that
        /// have passed, and whether the wait ends whatever it answers now.
        /// </summary>
        public (ulong State, float Seconds, bool IsCancelled)? Poll
        {
            get
            {
                sl_call call = Describe();
                return call.is_poll != 0 ? (call.state, call.seconds, call.is_cancelled != 0) : null;
            }
        }

        /// <summary>Returns an argument.</summary>
        public Value this[int index] =>
            (uint)index < arguments.count
                ? Value.FromNative(arguments.items + index, texts)
                : throw new ArgumentOutOfRangeException(nameof(index));

        private sl_call Describe()
        {
            sl_call call;
            Errors.Check(sl_current_call(machine, &call));
            return call;
        }
    }
}
