using System;

namespace Scriptlift.Internal
{
    /// <summary>Turns a method's optional arguments into a list, without allocating.</summary>
    internal static class FewArguments
    {
        [ThreadStatic]
        private static Value[]? values;

        /// <summary>
        /// Returns the arguments up to the last that has been given. The thread's next call overwrites them.
        /// </summary>
        public static ReadOnlySpan<Value> Of(in Value first, in Value second, in Value third, in Value fourth)
        {
            Value[] list = values ??= new Value[4];
            (list[0], list[1], list[2], list[3]) = (first, second, third, fourth);
            int count = list.Length;
            while (count > 0 && list[count - 1].IsOmitted)
            {
                count--;
            }
            return list.AsSpan(0, count);
        }
    }
}
