using System;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using Scriptlift.Interop;
using static Scriptlift.Tests.Harness;

namespace Scriptlift.Tests
{
    /// <summary>What all VMs share: exceptions, lifetimes, debugging and code that is compiled ahead of time.</summary>
    internal static class MachineTests
    {
        public static void AnExceptionPassesNativeFramesAndNestedCalls(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, DaedalusTests.Village);
            using var machine = new DaedalusMachine(module);
            ScriptFunction gamble = module.GetFunction("Gamble");
            var thrown = new FormatException("no dice");
            int depth = 0;
            machine.Bind("Roll", (int sides) => ++depth < 4 ? machine.CallInt(gamble) : ThrowFromHere(thrown));
            FormatException caught = Throws<FormatException>(() => machine.Run(gamble));
            Expect(caught == thrown && depth == 4 && caught.StackTrace.Contains(nameof(ThrowFromHere)));
            machine.Bind("Roll", (int sides) => 3);
            Expect(machine.CallInt(gamble) == 3);
        }

        public static void AFaultHasItsTraceAndMeetsThePolicy(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, DaedalusTests.Village);
            using var machine = new DaedalusMachine(module);
            Fault? fault = Throws<ScriptliftException>(() => machine.Run(module.GetFunction("Break"))).Fault;
            Expect(fault?.Kind == "divide" && fault.Trace.Single().Function == "BREAK");

            machine.Bind("Roll", (int sides) => ThrowFromHere(new HostException("würfellos")));
            ScriptFunction gamble = module.GetFunction("Gamble");
            Expect(Throws<ScriptliftException>(() => machine.Run(gamble)).Fault?.HostError == "würfellos");
            machine.OnFault(each => each.Kind == "host" ? Recovery.Continue : throw new NotSupportedException());
            Expect(machine.CallInt(gamble) == 0);
            Throws<NotSupportedException>(() => machine.Run(module.GetFunction("Break")));
        }

        public static void AMachineIsRecordedAndListsItsBindings(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, DaedalusTests.Village);
            using var machine = new DaedalusMachine(module);
            machine.Bind("Roll", (int sides) => 3);
            Expect(machine.Bindings() == "ROLL(int) -> int\n");

            string log = Path.GetTempFileName();
            machine.Record(log);
            long sizeAtStart = new FileInfo(log).Length;
            Expect(Throws<ScriptliftException>(() => machine.Record(log)).Kind == ErrorKind.Busy);
            Expect(machine.CallInt(module.GetFunction("Gamble")) == 3);
            machine.StopRecording();
            Expect(sizeAtStart > 0 && new FileInfo(log).Length > sizeAtStart);
            File.Delete(log);
        }

        public static void AWrongSignatureIsRefused(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, DaedalusTests.Village);
            using var machine = new DaedalusMachine(module);
            Expect(Throws<ScriptliftException>(() => machine.Bind("Roll",
                (string sides) => 1)).Kind == ErrorKind.Mismatch);
            Throws<NotSupportedException>(() => machine.Bind("Roll", (long sides) => 1));
            Expect(Throws<ScriptliftException>(() => machine.Override("Absent",
                HostFunction.Of(() => 1))).Kind == ErrorKind.NotFound);
            Throws<InvalidCastException>(() => _ = (int)machine.Get(module.GetSymbol("Title")));
        }

        public static void AScriptIsSteppedThroughAndLimited(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, DaedalusTests.Village);
            using var machine = new DaedalusMachine(module);
            string caller = "";
            machine.Bind("Roll", (int sides) =>
            {
                caller = machine.GetStackTrace()[0].Function;
                return 1;
            });
            ScriptFunction gamble = module.GetFunction("Gamble");
            int stops = 0;
            machine.OnBreak(() => stops++);
            machine.SetOption(Option.Stepping, 1);
            machine.Run(gamble);
            Expect(caller == "GAMBLE" && stops == 6);
            machine.SetOption(Option.Stepping, 0);
            machine.SetLimit(Limit.Budget, 2);
            Expect(machine.GetLimit(Limit.Budget) == 2
                && Throws<ScriptliftException>(() => machine.Run(gamble)).Fault?.Kind == "budget");
        }

        public static void AMachineMayBeDisposedInItsOwnCallback(TestEngine engine)
        {
            Module module = engine.Load(Vm.Daedalus, DaedalusTests.Village);
            var machine = new DaedalusMachine(module);
            ScriptFunction gamble = module.GetFunction("Gamble");
            module.Dispose();
            machine.Bind("Roll", (int sides) =>
            {
                machine.Dispose();
                GC.Collect();
                return 4;
            });
            Expect(machine.CallInt(gamble) == 4);
            Throws<ObjectDisposedException>(() => machine.Run(gamble));
            Throws<ObjectDisposedException>(() => module.FindSymbol("Gold"));
        }

        public static void AMachineThatItsDelegateRefersToIsFinalised(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Pathologic, InstanceTests.Door);
            WeakReference Abandon(int number)
            {
                var machine = new PathologicMachine(module);
                machine.CountObjects((target, change) => GC.KeepAlive(machine));
                machine.SetGlobal(machine.Spawn(), "owner", new ScriptObject(5));
                return new WeakReference(machine.Handle);
            }
            WeakReference[] handles = Enumerable.Range(0, 50).Select(Abandon).ToArray();
            GC.Collect();
            GC.WaitForPendingFinalizers();
            // Mono's collector is conservative, so a stale pointer on a stack can keep a few.
            Expect(handles.Count(handle => handle.IsAlive) < 10);
        }

        public static void ACacheGivesNativeCodeAtTheSecondStart(TestEngine engine)
        {
            string folder = Path.Combine(Path.GetTempPath(), $"scriptlift-Ж漢-{Guid.NewGuid()}");
            byte[] file = TestEngine.Assemble(DaedalusTests.Village);
            using var cache = new Cache(folder);
            var config = new Config { Engine = Engine.Interpreter, Cache = cache };
            using Module first = Module.Load(Vm.Daedalus, file, config);
            cache.Wait();
            using Module second = Module.Load(Vm.Daedalus, file, config);
            Expect(first.GetCompileReport().Precompiled == 0 && second.GetCompileReport().Precompiled == 4);
            using ObjectFile stored = ObjectFile.Open(Directory.GetFiles(folder).Single());
            Expect(stored.Holds(first) && cache.TakeRefusals().Length == 0);
            Directory.Delete(folder, recursive: true);
        }

        public static void AnArchiveIsRead(TestEngine engine)
        {
            string path = Path.Combine(Path.GetTempPath(), $"scriptlift-{Guid.NewGuid()}.vfs");
            using (var writer = new BinaryWriter(File.Create(path)))
            {
                // The header, one name with its length before it, that file's record, and its two bytes.
                writer.Write("LP1C\0\0\0\0\u0001\0\0\0".ToCharArray());
                writer.Write("a.bin");
                writer.Write(new byte[] { 2, 0, 0, 0, 34, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 8 });
            }
            using (Archive archive = Archive.OpenPathologic(path))
            {
                Expect(archive.GetNames().Single() == "a.bin"
                    && archive.Read("A.BIN").SequenceEqual(new byte[] { 7, 8 }));
            }
            Expect(Throws<ScriptliftException>(() => Archive.OpenGothic(path)).Kind == ErrorKind.IO);
            File.Delete(path);
        }

        public static unsafe void TheRawLayerTakesAMachinesHandle(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, DaedalusTests.Village);
            using var machine = new DaedalusMachine(module);
            var raw = (sl_machine*)machine.Handle.DangerousGetHandle();
            var gold = new sl_variable { symbol = module.GetSymbol("Gold").Index };
            Expect(Native.sl_daedalus_set_int(raw, gold, 12) == Native.SL_OK
                && (int)machine.Get(module.GetSymbol("Gold")) == 12);
            Expect(sizeof(sl_value) == 72
                && Module.LibraryVersion == typeof(Module).Assembly.GetName().Version.ToString(3));
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static int ThrowFromHere(Exception exception) => throw exception;
    }
}
