using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using static Scriptlift.Tests.Harness;

namespace Scriptlift.Tests
{
    internal static class DaedalusTests
    {
        public const string Village = @".format daedalus
            .class C_NPC count=2 | .string C_NPC.NAME member parent=C_NPC | .int C_NPC.HEALTH member parent=C_NPC
            .instance GUARD const parent=C_NPC | .string TITLE const values=""W\xe4chter"" | .string SAID | .int GOLD
            .func ROLL const external returns=int count=1 | .int ROLL.SIDES
            .func ECHO const external returns=string count=1 | .string ECHO.TEXT
            .func GAMBLE const returns=int | .func SPEAK const returns=string count=1 | .string SPEAK.TEXT
            .func BREAK const returns=int
            GUARD: pushv TITLE | pushv C_NPC.NAME | movs | pushi 6 | be ROLL | pushv C_NPC.HEALTH | movi | rsr
            GAMBLE: pushi 6 | be ROLL | pushv GOLD | addmovi | pushv GOLD | rsr
            SPEAK: pushv SPEAK.TEXT | movs | pushv SPEAK.TEXT | be ECHO | pushv SAID | movs | pushv SAID | rsr
            BREAK: pushi 0 | pushi 1 | div | rsr";

        public static void FunctionsAreCalledAndSaved(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, Village);
            using var machine = new DaedalusMachine(module);
            Expect(machine.GetUnbound().SequenceEqual(new[] { "ROLL", "ECHO" }));
            Expect(machine.Bind("Roll", (int sides) => sides - 1) && !machine.Bind("Absent", () => { }));
            ScriptFunction gamble = module.GetFunction("Gamble");
            Expect(machine.CallInt(gamble) == 5 && (int)machine.Call(gamble) == 10);

            (byte[] save, byte[] globals) = (machine.Save(), machine.SaveGlobals());
            machine.Set(module.GetSymbol("Gold"), 100);
            machine.Run(gamble);
            Expect((int)machine.Get(module.GetSymbol("Gold")) == 105);
            machine.Restore(save);
            Expect(machine.CallInt(gamble) == 15);
            Expect(machine.RestoreGlobals(globals).Length == 0 && machine.CallInt(gamble) == 15);
            Expect(machine.GetStats().NativeInstructions > 0 == engine.IsNative);
            Expect(Throws<ScriptliftException>(() => machine.Restore(new byte[3])).Kind == ErrorKind.Save);
        }

        public static void SymbolsAreDescribed(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, Village);
            Symbol npc = module.GetSymbol("c_npc");
            SymbolInfo guard = module.Describe(module.GetInstancesOf(npc).Single());
            Expect(guard.Name == "GUARD" && guard.Kind == SymbolKind.Instance && guard.Class == npc
                && guard.Members.Count == 2);
            Expect(module.Describe(module.GetSymbol("Roll")).IsExternal && module.FindFunction("Absent") == null);
            Expect(Throws<ScriptliftException>(() => module.GetSymbol("Absent")).Kind == ErrorKind.NotFound);
            Throws<ArgumentException>(() => module.FindSymbol("GOLD\0ignored"));
            Throws<ArgumentException>(() => _ = new GscMachine(module));
        }

        public static void ObjectsLiveInTheMachineOrInTheHost(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, Village);
            using var machine = new DaedalusMachine(module);
            machine.Bind("Roll", (int sides) => sides);
            (Symbol guard, Symbol name, Symbol health) = (module.GetSymbol("Guard"), module.GetSymbol("C_Npc.Name"),
                module.GetSymbol("C_Npc.Health"));
            ScriptObject own = machine.Instantiate(guard);
            machine.SetTag(own, 7);
            Expect((string)machine.Get(name, own) == "Wächter" && machine.GetTag(own) == 7
                && machine.GetOrigin(own) == guard);

            var members = new Members();
            ScriptObject attached = machine.CreateObject(guard);
            machine.Attach(attached, members);
            machine.Initialise(guard, attached);
            Expect((int)members.Values[health] == 6 && (string)machine.Get(name, attached) == "Wächter");
            machine.Detach(attached);
            members.Values.Clear();
            Expect((int)machine.Get(health, attached) == 6);
        }

        public static void TextIsInTheModulesCodePage(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, Village, new Config { Encoding = CodePages.Windows1251 });
            using var machine = new DaedalusMachine(module);
            ScriptFunction speak = module.GetFunction("Speak");
            byte[] seen = Array.Empty<byte>();
            machine.Bind("Echo", (ScriptText text) =>
            {
                seen = text.Span.ToArray();
                return text + "!";
            });
            Expect((string)machine.Call(speak, "Да") == "Да!" && seen.SequenceEqual(new byte[] { 0xc4, 0xe0 }));
            Expect((string)machine.Call(speak, new ArraySegment<byte>(seen, 1, 1)) == "а!");
            Expect((string)machine.Call(speak, new string('я', 20000)) == new string('я', 20000) + "!");
            Throws<EncoderFallbackException>(() => machine.Call(speak, "漢"));
        }

        public static void BorrowedTextIsCheckedAndSurvivesANestedCall(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, Village);
            using var machine = new DaedalusMachine(module);
            ScriptFunction speak = module.GetFunction("Speak");
            ScriptText kept = default;
            machine.Bind("Echo", (ScriptText text) =>
            {
                if (text.Span.Length == 5)
                {
                    machine.Call(speak, "the inner text");
                }
                kept = text;
                return text;
            });
            Value result = machine.Call(speak, "outer");
            Expect((string)result == "outer");
            Throws<InvalidOperationException>(() => _ = kept.Span.Length);
            machine.Call(speak, "other text");
            Throws<InvalidOperationException>(() => _ = (string)result);
        }

        public static void ASteadyFrameMakesNoGarbage(TestEngine engine)
        {
            using Module module = engine.Load(Vm.Daedalus, Village);
            using var machine = new DaedalusMachine(module);
            (ScriptFunction gamble, ScriptFunction speak) = (module.GetFunction("Gamble"), module.GetFunction("Speak"));
            Symbol gold = module.GetSymbol("Gold");
            machine.Bind("Echo", (ScriptText text) => text.Length == 7 ? "Grüße" : "");
            machine.BindDefault(call => call.Name.Length + (int)call[0]);
            ExpectNoGarbage(() =>
            {
                machine.Set(gold, 1);
                Expect(machine.CallInt(gamble) == 11 && (int)machine.Get(gold) == 11);
                Expect(((ScriptText)machine.Call(speak, "Wächter")).Span.IndexOf((byte)0xfc) == 2);
            });
        }

        private sealed class Members : IDaedalusMembers
        {
            public Dictionary<Symbol, Value> Values { get; } = new Dictionary<Symbol, Value>();

            public Value Read(Symbol member, int element) => Values[member];

            public void Write(Symbol member, int element, Value value) =>
                Values[member] = value.Kind == ValueKind.Text ? (string)value : value;
        }
    }
}
