using System;
using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;

namespace Scriptlift
{
    /// <summary>One call in a script's stack trace.</summary>
    public readonly struct ScriptFrame
    {
        internal ScriptFrame(string function, uint position)
        {
            Function = function;
            Position = position;
        }

        /// <summary>The name of the function.</summary>
        public string Function { get; }

        /// <summary>The position of the instruction that the call is executing.</summary>
        public uint Position { get; }

        /// <summary>Returns <c>function@position</c>.</summary>
        public override string ToString() => $"{Function}@{Position}";
    }

    /// <summary>A fault, which is a script's run-time error.</summary>
    public sealed class Fault
    {
        internal Fault(in sl_fault fault, Encoding encoding)
        {
            Kind = Copy.Message(fault.kind);
            Message = Copy.Message(fault.message);
            HostError = Copy.Message(fault.host_error);
            Trace = Copy.Trace(fault.trace, encoding);
        }

        /// <summary>
        /// The kind of the fault, such as <c>divide</c>. Each VM's page in the manual lists the kinds.
        /// </summary>
        public string Kind { get; }

        /// <summary>A full description of the fault, which is safe to print.</summary>
        public string Message { get; }

        /// <summary>The message of the <see cref="HostException"/> that has caused the fault, or else empty.</summary>
        public string HostError { get; }

        /// <summary>The calls that were active, newest first.</summary>
        public IReadOnlyList<ScriptFrame> Trace { get; }

        /// <summary>Returns the <see cref="Message"/>.</summary>
        public override string ToString() => Message;
    }

    /// <summary>The counts of what a machine, or one of its functions, has run.</summary>
    public readonly struct Stats
    {
        internal Stats(in sl_stats stats, Encoding encoding)
        {
            Function = stats.function.size == 0 ? "" : Copy.Text(stats.function, encoding);
            Instructions = stats.instructions;
            NativeInstructions = stats.native_instructions;
        }

        /// <summary>In a profile, the name of the function. Otherwise it is empty.</summary>
        public string Function { get; }

        /// <summary>The number of bytecode instructions that have run. Every engine gives the same number.</summary>
        public ulong Instructions { get; }

        /// <summary>How many of the instructions have run as native code.</summary>
        public ulong NativeInstructions { get; }
    }

    /// <summary>A report of what the compiler has done for a module.</summary>
    public sealed class CompileReport
    {
        internal unsafe CompileReport(in sl_compile_report report, Encoding encoding)
        {
            Compiled = (int)report.compiled;
            Precompiled = (int)report.precompiled;
            Time = TimeSpan.FromSeconds(report.seconds);
            Refused = Copy.List(report.refused.items, report.refused.count,
                refusal => (Copy.Text(refusal.function, encoding), Copy.Message(refusal.reason)));
        }

        /// <summary>The number of functions that the JIT has compiled.</summary>
        public int Compiled { get; }

        /// <summary>The number of functions whose code is in an object file.</summary>
        public int Precompiled { get; }

        /// <summary>The time that compiling has taken, on any thread.</summary>
        public TimeSpan Time { get; }

        /// <summary>The functions that are left to the interpreter, and why.</summary>
        public IReadOnlyList<(string Function, string Reason)> Refused { get; }
    }
}
