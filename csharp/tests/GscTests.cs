using System;
using System.IO;
using System.Linq;
using System.Numerics;
using static Scriptlift.Tests.Harness;

namespace Scriptlift.Tests
{
    internal static class GscTests
    {
        private const string Match = @".format gsc
            .function listen | SafeCreateLocalVariables word
            GetString ""go"" | GetSelf | WaitTill | SafeSetWaittillVariableFieldCached word | ClearParams
            PreScriptCall | EvalLocalVariableCached word | ScriptFunctionCall print 1 | DecTop | End
            .function subtract params=2 | SafeCreateLocalVariables a b
            EvalLocalVariableCached a | EvalLocalVariableCached b | Minus | Return
            .function one | CheckClearParams | GetByte 1 | Return
            .function call_one | CheckClearParams | PreScriptCall | ScriptFunctionCall one 0 | Return
            .function hurt | CheckClearParams
            GetSelfObject | EvalFieldVariable health | GetByte 10 | Minus
            GetSelfObject | EvalFieldVariableRef health | SetVariableField | End
            .function aim | CheckClearParams | PreScriptCall | VectorConstant 2 | GetSelf | ScriptMethodCall look 1 | Return
            .function players | CheckClearParams | GetString ""players"" | GetDvarInt | Return
            .function broken | CheckClearParams | GetByte 1 | GetZero | Divide | Return";

        public static void ThreadsAreStartedAndNotified(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Gsc, Match);
            using var machine = new GscMachine(module);
            Expect((float)machine.Start(module.GetFunction("subtract"), machine.Level, 1.5f, 1) == 0.5f);
            string printed = "";
            machine.OnPrint(text => printed += text);
            Expect(machine.Start(module.GetFunction("listen"), machine.Anim).Kind == ValueKind.None
                && machine.ThreadCount == 1);
            machine.Notify(machine.Anim, "go", "hello");
            machine.Tick();
            Expect(printed == "hello" && machine.Ticks == 1 && machine.IsIdle);

            string erred = "";
            machine.OnError((error, isFatal) => erred = error.Trace[0].Function);
            machine.Start(module.GetFunction("broken"), machine.Level);
            Expect(erred == "broken" && machine.ErrorCount == 1);
        }

        public static void AFunctionIsOverridden(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Gsc, Match);
            using var machine = new GscMachine(module);
            ScriptFunction caller = module.GetFunction("call_one");
            machine.Override("one", HostFunction.Of(() => 2));
            Expect((int)machine.Start(caller, machine.Level) == 2);
            machine.Override("one", HostFunction.Dynamic(null, call => call.Count == 0 ? "three" : Value.None));
            Expect((string)machine.Start(caller, machine.Level) == "three");
            machine.RemoveOverride("one");
            Expect((int)machine.Start(caller, machine.Level) == 1);
        }

        public static void EntitiesHaveFieldsAndMethodsWithNoGarbage(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Gsc, Match);
            using var machine = new GscMachine(module);
            int[] health = { 0, 0 };
            machine.BindField("health", number => health[number], (number, value) => health[number] = (int)value);
            Expect(machine.BindMethod("look",
                HostFunction.Of((ScriptObject self, Vector3 at) => at * machine.GetEntityNumber(self) * 2)));
            ScriptObject player = machine.NewEntity(1);
            (ScriptFunction hurt, ScriptFunction aim) = (module.GetFunction("hurt"), module.GetFunction("aim"));
            ExpectNoGarbage(() =>
            {
                health[1] = 100;
                machine.Start(hurt, player);
                Expect(health[1] == 90 && (Vector3)machine.Start(aim, player) == new Vector3(0, 0, 2));
                machine.Notify(player, "damage", 10, "rifle");
                machine.Tick();
            });
            Expect(machine.GetEntities().Single() == player);
            machine.RemoveEntity(player);
            machine.Tick();
            Expect(machine.GetEntities().Length == 0);
        }

        public static void ContainersAndDvarsAreReadAndWritten(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Gsc, Match);
            using var machine = new GscMachine(module);
            ScriptObject record = machine.NewStruct();
            machine.Pin(record);
            machine.SetField(record, "names", machine.NewArray(new Value[] { 0, "ada", 1, "bo" }));
            Expect(machine.GetEntries(machine.GetField(record,
                "names")).Select(entry => $"{entry.Key}={entry.Value}").SequenceEqual(new[] { "0=ada", "1=bo" }));
            machine.Unpin(record);
            machine.SetGame(machine.NewArray(new Value[] { "round", 2 }));
            Expect((int)machine.GetEntries(machine.GetGame()).Single().Value == 2);

            machine.SetDvar("players", "12");
            string? forced = null;
            machine.OnDvar(hash => hash == GscMachine.HashDvar("Players") ? forced : null);
            Expect((int)machine.Start(module.GetFunction("players"), machine.Level) == 12);
            forced = "4";
            Expect((int)machine.Start(module.GetFunction("players"), machine.Level) == 4
                && (string)machine.GetDvar("players") == "12");
        }

        public static void ALinkerAsksTheHostOrReadsFolders(TestEngine engine)
        {
            const string Listing =
                ".format gsc | .include \"absent\" | .function main flags=2 | CheckClearParams | End";
            using var supplied = new GscLinker(path => path.StartsWith("maps/",
                StringComparison.Ordinal) ? TestEngine.Assemble(Listing) : null);
            GC.Collect();
            using Module module = supplied.Link(@"Maps\One", "maps/two");
            using var machine = new GscMachine(module);
            Expect(machine.Autoexec.Contains(module.GetFunction("maps/two::main")) && machine.LinkProblems.Count > 0);
            Expect(Throws<ScriptliftException>(() => supplied.Link("absent")).Kind == ErrorKind.Load);

            string folder = Directory.CreateDirectory(Path.Combine(Path.GetTempPath(),
                $"scriptlift-{Guid.NewGuid()}")).FullName;
            File.WriteAllBytes(Path.Combine(folder, "one.gsc"), TestEngine.Assemble(Listing));
            using var opened = new GscLinker(new[] { folder }, new[] { "gsc" });
            using Module read = opened.Link("one");
            Expect(read.FindFunction("main") != null);
            Directory.Delete(folder, recursive: true);
        }
    }
}
