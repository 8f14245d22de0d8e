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

        /// <summary>The number of arguments. A method that is bound by name has its receiver as the first.</summary>
        public int Count => (int)arguments.count;

        /// <summary>The name that the script has called.</summary>
        public ScriptText Name => texts.Add(Describe().name);

        /// <summary>Whether the script has called a method.</summary>
        public bool IsMethod => Describe().is_method != 0;

        /// <summary>A method's receiver. In GSC it is otherwise the caller's <c>self</c>.</summary>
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
        /// For a Pathologic native that has answered <see cref="Value.Wait"/> and is called again: the state that it
        /// gave, the seconds that have passed, and whether the wait ends whatever it answers now. Otherwise it is null.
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
