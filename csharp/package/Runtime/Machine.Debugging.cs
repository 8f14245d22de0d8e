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

        /// <summary>Returns what the machine has run since it was made.</summary>
        public Stats GetStats()
        {
            using Lease<sl_machine> machine = Lease();
            sl_stats stats;
            Check(sl_get_stats(machine, &stats));
            return new Stats(stats, Encoding);
        }

        /// <summary>Returns what each function has run, hottest first. It needs <see cref="Config.Profile"/>.</summary>
        public Stats[] GetProfile()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_stats profile;
            Check(sl_get_profile(machine, &profile));
            return Copy.List(profile.items, profile.count, stats => new Stats(stats, Encoding));
        }

        /// <summary>In a host function or at a stop, returns the script calls that are active, newest first.</summary>
        public ScriptFrame[] GetStackTrace()
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_frame trace;
            Check(sl_stack_trace(machine, &trace));
            return Copy.Trace(trace, Encoding);
        }

        /// <summary>Sets what is called at a stop, which is before the instruction at a breakpoint or a step.</summary>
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

        /// <summary>At a stop, returns the values of one of the active calls, counted from the newest.</summary>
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
