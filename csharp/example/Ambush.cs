// A small Interstate '76 host. The player drives towards a raider, whose script attacks once the player is near.
//
// It takes a mission, or a listing such as examples/scripts/ambush.lst, and then any of Auto, Interpreter and Jit.

using System;
using System.IO;
using System.Linq;
using Scriptlift;

const float FrameSeconds = 0.05f;
const float LongestMissionSeconds = 600;

if (args.Length is not (1 or 2))
{
    Console.Error.WriteLine("usage: Ambush MISSION [ENGINE]");
    return 2;
}
byte[] file = args[0].EndsWith(".lst") ? Module.Assemble(File.ReadAllText(args[0])) : File.ReadAllBytes(args[0]);
var config = new Config { Engine = args.Length == 2 ? Enum.Parse<Engine>(args[1], ignoreCase: true) : Engine.Auto };
using Module module = Module.Load(Vm.I76, file, config);
using var machine = new I76Machine(module);

// The arguments of actions are indices of the mission's entities. The first is the player's car.
Car[] cars = machine.Tables.Entities.Select((entity, index) => new Car(entity.Label, 400 * index)).ToArray();
Car CarAt(int index) => index >= 0 && index < cars.Length
    ? cars[index]
    : throw new HostException($"there is no entity {index}");

float clock = 0;
machine.Bind("isWithin", (int one, int other,
    int metres) => Math.Abs(CarAt(one).Metres - CarAt(other).Metres) < metres);
machine.Bind("isDead", (int car) => CarAt(car).Armour <= 0);
machine.Bind("attack", (int attacker, int victim) =>
{
    Console.WriteLine($"{(int)clock} s: the {CarAt(attacker).Label} attacks the {CarAt(victim).Label}");
    CarAt(attacker).IsFighting = true;
});

while (machine.GetOutcome(clock) == MissionOutcome.Undecided && clock < LongestMissionSeconds)
{
    cars[0].Metres += 30 * FrameSeconds;
    foreach (Car car in cars)
    {
        // The player returns fire.
        car.Armour -= car.IsFighting ? 1 : 0;
    }
    var faults = machine.RunFrame(clock);
    for (int index = 0; index < faults.Count; index++)
    {
        Console.Error.WriteLine(faults[index].Message);
    }
    clock += FrameSeconds;
}

Stats stats = machine.GetStats();
Console.WriteLine($"{(int)clock} s: {machine.GetOutcome(clock)}, after {stats.Instructions} instructions");
Console.Error.WriteLine($"{stats.NativeInstructions} of them were native");
return 0;

/// <summary>A car on a straight road.</summary>
internal sealed class Car
{
    public Car(string label, float metres) => (Label, Metres) = (label, metres);

    public string Label { get; }

    public float Metres { get; set; }

    public int Armour { get; set; } = 100;

    public bool IsFighting { get; set; }
}
