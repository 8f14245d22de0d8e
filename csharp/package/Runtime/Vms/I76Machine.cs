using System;
using System.Collections.Generic;
using System.Numerics;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>The outcome of an Interstate '76 mission.</summary>
    public enum MissionOutcome
    {
        /// <summary>The mission has been lost.</summary>
        Lost = -1,

        /// <summary>The mission is still in progress.</summary>
        Undecided = 0,

        /// <summary>The mission has been won.</summary>
        Won = 1,
    }

    /// <summary>The tables of an Interstate '76 mission.</summary>
    public sealed class MissionTables
    {
        internal unsafe MissionTables(in sl_i76_tables tables, Encoding encoding)
        {
            Actions = Copy.Texts(tables.actions, encoding);
            Entities = Copy.List(tables.entities.items, tables.entities.count,
                entity => (Copy.Text(entity.label, encoding), new ReadOnlySpan<byte>(entity.key, 8).ToArray()));
            Sounds = Copy.Texts(tables.sounds, encoding);
            Paths = Copy.List(tables.paths.items, tables.paths.count,
                path => (Copy.Text(path.name, encoding),
                    Copy.List((Vector3*)path.coordinates.items, path.coordinates.count / 3, point => point)));
        }

        /// <summary>The names of the actions.</summary>
        public IReadOnlyList<string> Actions { get; }

        /// <summary>The entities, each with the eight bytes by which the game knows it.</summary>
        public IReadOnlyList<(string Label, byte[] Key)> Entities { get; }

        /// <summary>The names of the sounds.</summary>
        public IReadOnlyList<string> Sounds { get; }

        /// <summary>The paths, each with its name and its points.</summary>
        public IReadOnlyList<(string Name, Vector3[] Points)> Paths { get; }
    }

    /// <summary>Plays an Interstate '76 mission. Its actions are bound by name.</summary>
    public sealed unsafe class I76Machine : InstanceMachine
    {
        private static readonly IntPtr randPointer = Callback.Pointer<sl_i76_rand_fn>(CallRand);

        /// <summary>Creates a machine for a module. No script runs yet.</summary>
        public I76Machine(Module module) : base(module, Vm.I76)
        {
            using Lease<sl_module> lease = module.Lease();
            sl_i76_tables tables;
            Check(sl_i76_get_tables(lease, &tables));
            Tables = new MissionTables(tables, Encoding);
        }

        /// <summary>The mission's tables, whose items the arguments of actions refer to by index.</summary>
        public MissionTables Tables { get; }

        /// <summary>
        /// Runs one turn of each instance that is alive, and returns their faults. The clock is in seconds.
        /// </summary>
        public IReadOnlyList<Fault> RunFrame(float clock)
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_sl_fault faults;
            Check(sl_i76_run_frame(machine, clock, &faults));
            return Copy.Faults(faults, Encoding);
        }

        /// <summary>
        /// Runs one extra turn of an instance now, and returns its state afterwards. A host function may call this
        /// too.
        /// </summary>
        public RunState RunTurn(Instance instance)
        {
            using Lease<sl_machine> machine = Lease();
            uint state;
            Check(sl_i76_run_turn(machine, instance.Handle, &state));
            return (RunState)state;
        }

        /// <summary>Reads one of the cells that the instances share.</summary>
        public int GetCell(int index)
        {
            using Lease<sl_machine> machine = Lease();
            sl_list_i32 cells;
            Check(sl_i76_get_cells(machine, &cells));
            return (uint)index < cells.count
                ? cells.items[index]
                : throw new ArgumentOutOfRangeException(nameof(index));
        }

        /// <summary>Writes one of the cells that the instances share.</summary>
        public void SetCell(int index, int value)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_i76_set_cell(machine, checked((nuint)index), value));
        }

        /// <summary>Returns the mission's outcome at the given time, which is in seconds.</summary>
        public MissionOutcome GetOutcome(float clock)
        {
            using Lease<sl_machine> machine = Lease();
            int outcome;
            Check(sl_i76_outcome(machine, clock, &outcome, null));
            return (MissionOutcome)outcome;
        }

        /// <summary>
        /// Sets the callback from which <c>rand</c> draws its numbers. It returns a number from 0 to 32,767.
        /// </summary>
        public void OnRand(Func<ushort> draw)
        {
            using Lease<sl_machine> machine = Lease();
            Check(sl_i76_on_rand(machine, randPointer, User(draw)));
        }

        [MonoPInvokeCallback(typeof(sl_i76_rand_fn))]
        private static int CallRand(void* user, ushort* number)
        {
            try
            {
                Callback callback = Callback.From(user);
                *number = ((Func<ushort>)callback.Function)();
                return SL_OK;
            }
            catch (Exception exception)
            {
                return Errors.Carry(exception);
            }
        }
    }
}
