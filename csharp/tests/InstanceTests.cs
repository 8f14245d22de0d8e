using System.Linq;
using System.Numerics;
using static Scriptlift.Tests.Harness;

namespace Scriptlift.Tests
{
    /// <summary>The VMs whose scripts run as instances.</summary>
    internal static class InstanceTests
    {
        public const string Door = @".format pathologic | .global object owner | .entry main | .task | .event 7 told string
            main: PushI 1 | Func Wait s1 | PushGE 0 | ObjFunc Greet s1 s2 | Pop 2 | Jump main
            told: Func Say s1 | Return 0";

        private const string Mission = @".format i76 | .entity ""player"" ""vppirna1"" | .sound ""horn""
            .path ""road"" | .point 1 2 3 | .cells 0 9 100 | .machine roll 0 2 | .machine referee 1
            roll: ARG_VAL -3 | ARG_VAL -2 | ACTION rand | YIELD roll
            referee: ARG_VAL -2 | ACTION isDead | JZ on | PUSH 0 | ARG_REF 1 | ACTION successAll | POP 1 | RET 1
            on: YIELD referee";

        private const string Lamp = @".format pxd
            .function twice inputs=1 outputs=1 | iload 1 | call double | ireturn
            .program clicked trigger=on_click argument=door
            ldc_string ""lamp"" | iconst_2 | iconst_3 | setint_light | iconst_5 | sleep | iconst_1 | iconst_0 | idiv | return";

        public static void AMissionIsPlayedToItsEnd(TestEngine engine)
        {
            using Module module = engine.Load(Vm.I76, Mission);
            using var machine = new I76Machine(module);
            MissionTables tables = machine.Tables;
            Expect(tables.Entities[0].Label == "player" && tables.Entities[0].Key[7] == '1'
                && tables.Sounds[0] == "horn");
            Expect(tables.Paths[0].Points.Single() == new Vector3(1, 2, 3));
            int draws = 0;
            machine.OnRand(() => (ushort)++draws);
            machine.Bind("isDead", (int car) => car == 0);
            ExpectNoGarbage(() => Expect(machine.RunFrame(0).Count == 0
                && machine.GetOutcome(0) == MissionOutcome.Undecided));
            Expect(draws == 200 && machine.RunTurn(machine.GetInstances()[0]) == RunState.Ready
                && machine.GetCell(1) == 9);
            machine.SetCell(1, 0);
            machine.RunFrame(1);
            Expect(machine.GetOutcome(100) == MissionOutcome.Won
                && machine.GetStats().NativeInstructions > 0 == engine.IsNative);
        }

        public static void PxdProgramsAreFiredAndRun(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Pxd, Lamp);
            using var machine = new PxdMachine(module);
            machine.Bind("double", (int number) => 2 * number);
            ExpectNoGarbage(() => Expect((int)machine.Call("twice", ValueKind.Int, 21) == 42
                && machine.RunFrame(0).Count == 0));

            string seen = "";
            machine.OnSetint((target, name, property, value) => seen = $"{target} {name} {property} {value}");
            Expect(machine.Fire(PxdTrigger.OnPickup, "door") == 0 && machine.Fire(PxdTrigger.OnClick, "door") == 1);
            Expect(machine.RunFrame(10).Count == 0 && seen == "Light lamp 2 3");
            Instance instance = machine.GetInstances().Single();
            Expect(machine.GetState(instance) == RunState.Asleep && machine.GetWakeTime(instance) == 15);
            Expect(machine.GetTrace(instance)[0].Function == "clicked"
                && machine.RunFrame(20).Single().Kind == "divide");
            machine.Fire(PxdTrigger.OnClick, "door");
            machine.Kill(machine.GetInstances()[0]);
            Expect(machine.GetInstances().Length == 0 && module.GetFunctionNames().Contains("twice"));
        }

        public static void APathologicInstanceWaitsAndHearsEvents(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Pathologic, Door);
            var machine = new PathologicMachine(module);
            int references = 0;
            (ulong Owner, int Number, int Length) seen = default;
            machine.CountObjects((target, change) => references += change);
            machine.Bind("Wait", HostFunction.Dynamic("i:*", call =>
            {
                machine.SetArgument(0, 8);
                return call.Poll?.Seconds > 0 ? Value.None : Value.Wait(5);
            }));
            machine.BindMethod("Greet",
                HostFunction.Of((ScriptObject who, int number) => { seen = (who.Handle, number, seen.Length); }));
            machine.Bind("Say", (ScriptText text) => { seen.Length = text.Length; });

            Instance instance = machine.Spawn();
            machine.SetGlobal(instance, "owner", new ScriptObject(100));
            ExpectNoGarbage(() => Expect(machine.Run(instance, 1) == RunState.Waiting
                && machine.SendEvent(instance, 7, "чума") == Delivery.Delivered));
            Expect(seen == (100, 8, 8) && references == 1 && machine.SendEvent(instance, 8) == Delivery.Unhandled);
            Expect((ScriptObject)machine.GetGlobal(instance, "owner") == new ScriptObject(100));
            Expect(machine.CancelWaits(instance, (native, state) => native.ToString() == "Wait" && state == 5) == 1);
            machine.Dispose();
            Expect(references == 0);
        }

        public static void ThePathologicHostSaysWhichMethodsExist(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Pathologic, @".format pathologic | .global object owner | .entry main | .task
                main: PushGE 0 | PushS ""Open"" | PushI 2 | FuncExist s3 s2 s1 pop=3 | Func Tell s1 | Return 1");
            using var machine = new PathologicMachine(module);
            bool exists = false;
            machine.Bind("Tell", (bool told) => { exists = told; });
            machine.OnHasMethod((target, name, arguments) => target.Handle == 4 && name.ToString() == "Open"
                && arguments == 2);
            Instance instance = machine.Spawn();
            machine.SetGlobal(instance, "owner", new ScriptObject(4));
            Expect(machine.Run(instance, 0) == RunState.Ended && exists);
        }
    }
}
