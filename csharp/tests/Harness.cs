using System;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace Scriptlift.Tests
{
    /// <summary>Loads listings for one engine. A test is a public static method that takes one of these.</summary>
    internal sealed class TestEngine
    {
        public TestEngine(string name) => Name = name;

        public string Name { get; }

        public bool IsNative => Name != "interp";

        /// <summary>Assembles a listing in which <c>|</c> also ends a line.</summary>
        public static byte[] Assemble(string listing) => Module.Assemble(listing.Replace('|', '\n'));

        public Module Load(Vm vm, string listing, Config? config = null)
        {
            byte[] file = Assemble(listing);
            config ??= new Config();
            config.Engine = Name switch { "auto" => Engine.Auto, "jit" => Engine.Jit, _ => Engine.Interpreter };
            config.HotThreshold = 2;
            config.Background = false;
            if (Name == "aot")
            {
                using Module plain = Module.Load(vm, file);
                config.ObjectFiles.Add(ObjectFile.Load(ObjectFile.Compile(new[] { plain })));
            }
            return Module.Load(vm, file, config);
        }
    }

    /// <summary>Runs every test in every engine.</summary>
    internal static class Harness
    {
        public static void Expect(bool holds, [CallerLineNumber] int line = 0)
        {
            if (!holds)
            {
                throw new InvalidOperationException($"the expectation in line {line} has failed");
            }
        }

        /// <summary>Returns the exception that an action throws, which must be of this very type.</summary>
        public static T Throws<T>(Action action, [CallerLineNumber] int line = 0) where T : Exception
        {
            try
            {
                action();
            }
            catch (T exception) when (exception.GetType() == typeof(T))
            {
                return exception;
            }
            throw new InvalidOperationException($"line {line} has thrown nothing");
        }

        /// <summary>Expects that a frame allocates nothing, once it has been played a few times.</summary>
        public static void ExpectNoGarbage(Action frame, [CallerLineNumber] int line = 0)
        {
            long allocated = 0;
            for (int round = 0; round < 2; round++)
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                for (int count = 0; count < 100; count++)
                {
                    frame();
                }
                allocated = GC.GetAllocatedBytesForCurrentThread() - before;
            }
            if (allocated != 0)
            {
                throw new InvalidOperationException($"100 of the frames in line {line} have allocated {allocated} bytes");
            }
        }

        private static int Main()
        {
            string[] engines = { "interp", "auto", "jit", "aot" };
            MethodInfo[] tests = typeof(Harness).Assembly.GetTypes()
                .Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .ToArray();
            int failures = 0;
            foreach (MethodInfo test in tests)
            {
                foreach (string engine in engines)
                {
                    try
                    {
                        test.Invoke(null, new object[] { new TestEngine(engine) });
                    }
                    catch (TargetInvocationException exception)
                    {
                        Console.WriteLine($"{test.Name}, {engine}: {exception.InnerException}");
                        failures++;
                    }
                }
            }
            Console.WriteLine($"{tests.Length} tests in {engines.Length} engines, {failures} failures");
            return tests.Length > 0 && failures == 0 ? 0 : 1;
        }
    }
}
