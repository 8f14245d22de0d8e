// Times the crossings between C# and a Daedalus script, beside those of C++. benches/ports/README.md defines them.
//
// It takes the path of the ports benchmark, which it runs for C++'s figures. The two take turns.

using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Globalization;
using System.Linq;
using Scriptlift;

const int Count = 200000;
const int Turns = 5;

static string Loop(string name, string body) =>
    $"{name}: pushv REMAINING\n bz {name}_DONE\n {body}\n pushi 1\n pushv REMAINING\n submovi\n b {name}\n{name}_DONE: rsr\n";

string listing = @".format daedalus 1
    .int REMAINING
    .int SUM
    .func ADD const external returns=int count=2
    .int ADD.A
    .int ADD.B
    .func UNBOUND const external
    .func NOTHING const
    .func LOOP const
    .func EXTERNAL const
    .func DEFAULT const
    NOTHING: rsr
    " + Loop("LOOP", "") + Loop("EXTERNAL", "pushv SUM\n pushi 1\n be ADD\n pushv SUM\n movi") + Loop("DEFAULT", "be UNBOUND");

using Module module = Module.Load(Vm.Daedalus, Module.Assemble(listing), new Config { Engine = Engine.Jit });
using var machine = new DaedalusMachine(module);
int hostCalls = 0;
machine.SetLimit(Limit.Budget, Machine.Unlimited);
machine.Bind("Add", (int a, int b) =>
{
    hostCalls++;
    return a + b;
});
machine.BindDefault(call =>
{
    hostCalls++;
    return Value.None;
});

Symbol remaining = module.GetSymbol("REMAINING");
ScriptFunction nothing = module.GetFunction("NOTHING");
Action ScriptLoop(string name, int expectedHostCalls)
{
    ScriptFunction function = module.GetFunction(name);
    return () =>
    {
        hostCalls = 0;
        machine.Set(remaining, Count);
        machine.Run(function);
        if (hostCalls != expectedHostCalls)
        {
            throw new InvalidOperationException($"{name} has called the host {hostCalls} times");
        }
    };
}
void HostLoop()
{
    for (int done = 0; done < Count; done++)
    {
        machine.Run(nothing);
    }
}
var crossings = new (string Name, Action Repeat)[]
{
    ("loop", ScriptLoop("LOOP", 0)), ("external", ScriptLoop("EXTERNAL", Count)),
        ("default", ScriptLoop("DEFAULT", Count)), ("call", HostLoop),
};

// Each figure is the fastest of all turns. The bytes are those of the last turn.
var fastest = crossings.ToDictionary(crossing => crossing.Name,
    _ => (Cpp: double.MaxValue, CSharp: double.MaxValue, Bytes: 0L));
for (int turn = 0; turn < Turns; turn++)
{
    Dictionary<string, double> cpp = TimeCpp(args[0]);
    foreach ((string name, Action repeat) in crossings)
    {
        (double nanoseconds, long bytes) = Time(repeat);
        fastest[name] = (Math.Min(fastest[name].Cpp, cpp[name]), Math.Min(fastest[name].CSharp, nanoseconds), bytes);
    }
}
Console.WriteLine("| crossing | C++, ns | C#, ns | ratio | bytes that C# allocates |\n|---|--:|--:|--:|--:|");
foreach ((string name, var row) in fastest)
{
    Console.WriteLine(FormattableString.Invariant($"| {name} | {row.Cpp:F1} | {row.CSharp:F1} | {row.CSharp / row.Cpp:F1} | {row.Bytes} |"));
}
return fastest.Values.All(row => row.Bytes == 0) ? 0 : 1;

// Returns the nanoseconds of one crossing in the fastest of a few rounds, and the bytes that all the rounds allocate.
static (double Nanoseconds, long Bytes) Time(Action repeat)
{
    long before = GC.GetAllocatedBytesForCurrentThread();
    long best = long.MaxValue;
    for (int round = 0; round < 7; round++)
    {
        long start = Stopwatch.GetTimestamp();
        repeat();
        best = Math.Min(best, Stopwatch.GetTimestamp() - start);
    }
    return (best * 1e9 / Stopwatch.Frequency / Count, GC.GetAllocatedBytesForCurrentThread() - before);
}

// Runs the ports benchmark, and reads the nanoseconds of each crossing from its table.
static Dictionary<string, double> TimeCpp(string program)
{
    var start = new ProcessStartInfo(program, "crossings") { RedirectStandardOutput = true };
    using Process process = Process.Start(start)!;
    string[] rows = process.StandardOutput.ReadToEnd().Split('\n', StringSplitOptions.RemoveEmptyEntries);
    return rows.Skip(2)
        .Select(row => row.Split('|', StringSplitOptions.TrimEntries))
        .ToDictionary(cells => cells[1], cells => double.Parse(cells[2], CultureInfo.InvariantCulture));
}
