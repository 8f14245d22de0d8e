using System;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    // Statistics, stack traces and breakpoints.
    public abstract unsafe partial class Machine
    {
        private static readonly IntPtr breakPointer = Callback.Pointer<sl_break_fn>(CallBreakHandler);

        /// <summary>Returns the counts of what the machine has run since it was created.</summary>
        public Stats GetStats()
        {
            using Lease<sl_machine> machine = Lease();
            sl_stats stats;
            Check(sl_get_stats(machine, &stats));
            return new Stats(stats, Encoding);
        }

        /// <summary>
        /// Returns the counts of what each function has run, hottest first. The module must have been loaded with
        /// <see cref="Config.Profile"/>.
        /// </summary>
        public Stats[] GetProfile()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_stats profile;
            Check(sl_get_profile(machine, &profile));
            return Copy.List(profile.items, profile.count, stats => new Stats(stats, Encoding));
        }

        /// <summary>
        /// Returns the script calls that are active, newest first. Call it from a host function, or from the
        /// handler of <see cref="OnBreak"/>.
        /// </summary>
        public ScriptFrame[] GetStackTrace()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_frame trace;
            Check(sl_stack_trace(machine, &trace));
            return Copy.Trace(trace, Encoding);
        }

        /// <summary>
        /// Sets the handler that is called when a script stops before an instruction, at a breakpoint or a single
        /// step.
        /// </summary>
        public void OnBreak(Action handler)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_on_break(machine, breakPointer, User(handler)));
        }

        /// <summary>
        /// Sets or clears a breakpoint at a function and a position, as a stack trace or a listing gives them.
        /// </summary>
        public void SetBreakpoint(string function, uint position, bool isSet = true)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_set_breakpoint(machine, Scratch.Start().Name(function, Encoding), position,
                isSet ? (byte)1 : (byte)0));
        }

        /// <summary>
        /// Returns the values of one active call, in the handler of <see cref="OnBreak"/>. Frame 0 is the newest
        /// call.
        /// </summary>
        public Value[] GetFrameValues(int frame)
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_value values;
            Check(sl_frame_values(machine, checked((nuint)frame), &values));
            return Results(values);
        }

        [MonoPInvokeCallback(typeof(sl_break_fn))]
        private static int CallBreakHandler(void* user, sl_machine* machine)
        {
            try
            {
                Callback callback = Callback.From(user);
                ((Action)callback.Function)();
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }
    }
}
