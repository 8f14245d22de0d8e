using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>The outcome of sending an event to a Pathologic instance.</summary>
    public enum Delivery
    {
        /// <summary>The event's handler has run, until it returned or waited.</summary>
        Delivered = SL_DELIVERED,

        /// <summary>The instance is in a native call, and gets the event when that run ends.</summary>
        Queued = SL_QUEUED,

        /// <summary>The instance's current task has disabled the event.</summary>
        Disabled = SL_DISABLED,

        /// <summary>The script has no handler for the event.</summary>
        Unhandled = SL_UNHANDLED,
    }

    /// <summary>Runs the instances of one Pathologic script. Its objects are numbers that the host chooses.</summary>
    public sealed unsafe class PathologicMachine : InstanceMachine
    {
        private static readonly IntPtr cancelPointer = Callback.Pointer<sl_pathologic_cancel_fn>(CallCancel);
        private static readonly IntPtr hasMethodPointer = Callback.Pointer<sl_pathologic_has_method_fn>(CallHasMethod);
        private static readonly IntPtr countPointer = Callback.Pointer<sl_pathologic_count_fn>(CallCount);

        /// <summary>Creates a machine for a module. No script runs yet.</summary>
        public PathologicMachine(Module module) : base(module, Vm.Pathologic)
        {
        }

        /// <summary>Creates an instance of the script. The instance does not run yet.</summary>
        public Instance Spawn()
        {
            using Lease<sl_machine> machine = Lease();
            ulong instance;
            Check(sl_pathologic_spawn(machine, &instance));
            return new Instance(instance);
        }

        /// <summary>
        /// Runs an instance until it waits, ends or has used its budget. <paramref name="seconds"/> is the time
        /// since it last ran.
        /// </summary>
        public RunState Run(Instance instance, float seconds)
        {
            using Lease<sl_machine> machine = Lease();
            uint state;
            Check(sl_pathologic_run(machine, instance.Handle, seconds, &state));
            return (RunState)state;
        }

        /// <summary>Runs an event's handler on top of whatever an instance is doing.</summary>
        public Delivery SendEvent(Instance instance, uint number,
            Value first = default, Value second = default, Value third = default, Value fourth = default) =>
            SendEvent(instance, number, FewArguments.Of(first, second, third, fourth));

        /// <summary>
        /// Runs the handler of an event with any number of values, on top of whatever an instance is doing.
        /// </summary>
        public Delivery SendEvent(Instance instance, uint number, ReadOnlySpan<Value> values)
        {
            using Lease<sl_machine> machine = Lease();
            uint delivery;
            Check(sl_pathologic_send_event(machine, instance.Handle, number, Scratch.Start().Values(values, Encoding),
                &delivery));
            return (Delivery)delivery;
        }

        /// <summary>
        /// Cancels the waits of an instance for which <paramref name="choose"/> returns true, given the native's
        /// name and the wait's state. Returns the number of those waits. Each ends at its next poll.
        /// </summary>
        public int CancelWaits(Instance instance, Func<ScriptText, ulong, bool> choose)
        {
            using Lease<sl_machine> machine = Lease();
            nuint count;
            Check(sl_pathologic_cancel(machine, instance.Handle, cancelPointer, User(choose), &count));
            return (int)count;
        }

        /// <summary>Reads a named global of an instance.</summary>
        public Value GetGlobal(Instance instance, string name)
        {
            using Lease<sl_machine> machine = Lease();
            sl_value value;
            Check(sl_pathologic_get_global(machine, instance.Handle, Scratch.Start().Name(name, Encoding), &value));
            return Result(&value);
        }

        /// <summary>Writes a named global of an instance, and converts the value to the global's type.</summary>
        public void SetGlobal(Instance instance, string name, Value value)
        {
            using Lease<sl_machine> machine = Lease();
            Scratch scratch = Scratch.Start();
            Check(sl_pathologic_set_global(machine, instance.Handle, scratch.Name(name, Encoding),
                value.ToNative(scratch, Encoding)));
        }

        /// <summary>
        /// Sets the callback that answers <c>FuncExist</c>: whether an object has a method with a given name and
        /// number of arguments.
        /// </summary>
        public void OnHasMethod(Func<ScriptObject, ScriptText, int, bool> hasMethod)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_pathologic_on_has_method(machine, hasMethodPointer, User(hasMethod)));
        }

        /// <summary>
        /// Sets the callback that is called when an instance retains an object (1) or releases it (-1). Disposing
        /// the machine releases all objects, but finalising it does not call the callback.
        /// </summary>
        public void CountObjects(Action<ScriptObject, int> count)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_pathologic_count_objects(machine, countPointer, User(count)));
        }

        [MonoPInvokeCallback(typeof(sl_pathologic_cancel_fn))]
        private static int CallCancel(void* user, sl_pathologic_wait* wait, byte* isChosen)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                var choose = (Func<ScriptText, ulong, bool>)callback.Function;
                *isChosen = choose(texts.Buffer.Add(wait->native.name), wait->state) ? (byte)1 : (byte)0;
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        [MonoPInvokeCallback(typeof(sl_pathologic_has_method_fn))]
        private static int CallHasMethod(void* user, sl_machine* machine, ulong handle, sl_value name, int arguments,
            byte* hasIt)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                var hasMethod = (Func<ScriptObject, ScriptText, int, bool>)callback.Function;
                *hasIt = hasMethod(new ScriptObject(handle), texts.Buffer.Add(name.text), arguments)
                    ? (byte)1
                    : (byte)0;
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }

        [MonoPInvokeCallback(typeof(sl_pathologic_count_fn))]
        private static int CallCount(void* user, ulong handle, int change)
        {
            try
            {
                Callback callback = Callback.From(user);
                if (callback != null)
                {
                    ((Action<ScriptObject, int>)callback.Function)(new ScriptObject(handle), change);
                }
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }
    }
}
