using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>A machine whose scripts run as instances: one of Interstate '76, Pathologic or PxdScript.</summary>
    public abstract unsafe class InstanceMachine : Machine
    {
        private protected InstanceMachine(Module module, Vm vm) : base(module, vm)
        {
        }

        /// <summary>Lists the instances that are alive, or in Pathologic those that have not been removed.</summary>
        public Instance[] GetInstances()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_u64 instances;
            Check(sl_instances(machine, &instances));
            return Copy.List(instances.items, instances.count, handle => new Instance(handle));
        }

        /// <summary>Returns an instance's scheduling state.</summary>
        public RunState GetState(Instance instance)
        {
            using Lease<sl_machine> machine = Lease();
            uint state;
            Check(sl_instance_state(machine, instance.Handle, &state, null));
            return (RunState)state;
        }

        /// <summary>Returns the time at which an instance wakes, if it is asleep.</summary>
        public ulong GetWakeTime(Instance instance)
        {
            using Lease<sl_machine> machine = Lease();
            ulong wake;
            Check(sl_instance_state(machine, instance.Handle, null, &wake));
            return wake;
        }

        /// <summary>Returns an instance's active calls, newest first.</summary>
        public ScriptFrame[] GetTrace(Instance instance)
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_frame trace;
            Check(sl_instance_trace(machine, instance.Handle, &trace));
            return Copy.Trace(trace, Encoding);
        }

        /// <summary>Ends and removes an instance. If its turn is in progress, that happens after the turn.</summary>
        public void Kill(Instance instance)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_instance_kill(machine, instance.Handle));
        }
    }
}
