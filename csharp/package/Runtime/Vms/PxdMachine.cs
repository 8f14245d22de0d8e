using System;
using System.Collections.Generic;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>Carries out a PxdScript <c>setint</c>, which sets a property of the target with some name.</summary>
    public delegate void SetintHandler(PxdTarget target, ScriptText name, int property, int value);

    /// <summary>An event that starts or wakes a PxdScript program.</summary>
    public enum PxdTrigger
    {
        /// <summary>The level starts.</summary>
        OnInit = 1,

        /// <summary>An object is clicked.</summary>
        OnClick = 2,

        /// <summary>An object is hit.</summary>
        OnCollide = 3,

        /// <summary>An object is picked up.</summary>
        OnPickup = 4,
    }

    /// <summary>The kind of thing that a PxdScript <c>setint</c> acts on.</summary>
    public enum PxdTarget
    {
        /// <summary>A model.</summary>
        Model = 0,

        /// <summary>A particle system.</summary>
        Particle = 1,

        /// <summary>The player.</summary>
        Player = 2,

        /// <summary>A light.</summary>
        Light = 3,

        /// <summary>The camera.</summary>
        Camera = 4,
    }

    /// <summary>Runs PxdScript programs.</summary>
    public sealed unsafe class PxdMachine : InstanceMachine
    {
        private static readonly IntPtr setintPointer = Callback.Pointer<sl_pxd_setint_fn>(CallSetint);

        /// <summary>Creates a machine for a module. No script runs yet.</summary>
        public PxdMachine(Module module) : base(module, Vm.Pxd)
        {
        }

        /// <summary>
        /// Runs one turn of each instance that is awake, and returns their faults. The time is in milliseconds.
        /// </summary>
        public IReadOnlyList<Fault> RunFrame(ulong now)
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_fault faults;
            Check(sl_pxd_run_frame(machine, now, &faults));
            return Copy.Faults(faults, Encoding);
        }

        /// <summary>
        /// Fires a trigger for a name, and returns the number of instances that are woken or started.
        /// </summary>
        public int Fire(PxdTrigger trigger, string name = "")
        {
            using Lease<sl_machine> machine = Lease();
            nuint count;
            Check(sl_pxd_fire(machine, (uint)trigger, Scratch.Start().Name(name, Encoding), &count));
            return (int)count;
        }

        /// <summary>Deletes every instance.</summary>
        public void Reset()
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_pxd_reset(machine));
        }

        /// <summary>
        /// Runs a function to its end, and reads its result as the kind <paramref name="result"/>: none, a boolean,
        /// an int or text.
        /// </summary>
        public Value Call(string name, ValueKind result,
            Value first = default, Value second = default, Value third = default, Value fourth = default) =>
            Call(name, result, FewArguments.Of(first, second, third, fourth));

        /// <summary>
        /// Runs a function with any number of arguments to its end, and reads its result as the kind
        /// <paramref name="result"/>.
        /// </summary>
        public Value Call(string name, ValueKind result, ReadOnlySpan<Value> arguments)
        {
            using Lease<sl_machine> machine = Lease();
            Scratch scratch = Scratch.Start();
            sl_value value = default;
            Check(sl_pxd_call(machine, scratch.Name(name, Encoding), scratch.Values(arguments, Encoding), (uint)result,
                &value));
            return Result(&value);
        }

        /// <summary>Sets the callback that carries out the <c>setint</c> instructions.</summary>
        public void OnSetint(SetintHandler handler)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_pxd_on_setint(machine, setintPointer, User(handler)));
        }

        [MonoPInvokeCallback(typeof(sl_pxd_setint_fn))]
        private static int CallSetint(void* user, sl_machine* machine, uint target, sl_bytes name, int property,
            int value)
        {
            try
            {
                Callback callback = Callback.From(user);
                using TextBuffers.Scope texts = callback.Texts.Enter();
                ((SetintHandler)callback.Function)((PxdTarget)target, texts.Buffer.Add(name), property, value);
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }
    }
}
