using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Text;
using Scriptlift.Interop;

namespace Scriptlift.Internal
{
    /// <summary>
    /// A thread's native memory for the text and the lists that it passes to C. The C library copies those before it
    /// makes any callback, so each call can start again at the beginning.
    /// </summary>
    internal sealed unsafe class Scratch
    {
        private const int Alignment = 8;

        [ThreadStatic]
        private static Scratch? current;

        /// <summary>
        /// The allocated blocks. The last is in use, and the others have been outgrown during the current call.
        /// </summary>
        private readonly List<IntPtr> blocks = new List<IntPtr>();
        private byte* block;
        private int size;
        private int used;

        ~Scratch()
        {
            foreach (IntPtr each in blocks)
            {
                Marshal.FreeHGlobal(each);
            }
        }

        /// <summary>Returns the thread's scratch memory, and invalidates its previous contents.</summary>
        public static Scratch Start()
        {
            Scratch scratch = current ??= new Scratch();
            while (scratch.blocks.Count > 1)
            {
                Marshal.FreeHGlobal(scratch.blocks[0]);
                scratch.blocks.RemoveAt(0);
            }
            scratch.used = 0;
            return scratch;
        }

        /// <summary>Encodes a name or a path, with a NUL after it.</summary>
        public byte* Name(string name, Encoding encoding)
        {
            if ((name ?? throw new ArgumentNullException(nameof(name))).IndexOf('\0') >= 0)
            {
                throw new ArgumentException("A name cannot have a NUL in it.", nameof(name));
            }
            return Text(name, encoding).data;
        }

        /// <summary>Encodes a list of names or paths.</summary>
        public sl_list_sl_string Names(IReadOnlyList<string> names, Encoding encoding)
        {
            var items = (byte**)Allocate(checked(names.Count * sizeof(byte*)));
            for (int index = 0; index < names.Count; index++)
            {
                items[index] = Name(names[index], encoding);
            }
            return new sl_list_sl_string { items = items, count = (nuint)names.Count };
        }

        /// <summary>Encodes text, with a NUL after it.</summary>
        public sl_bytes Text(string text, Encoding encoding)
        {
            int most = encoding.GetMaxByteCount(text.Length);
            byte* data = Allocate(checked(most + 1));
            int length = encoding.GetBytes(text.AsSpan(), new Span<byte>(data, most));
            data[length] = 0;
            return new sl_bytes { data = data, size = (nuint)length };
        }

        /// <summary>Copies bytes.</summary>
        public sl_bytes Bytes(ReadOnlySpan<byte> bytes)
        {
            byte* data = Allocate(bytes.Length);
            bytes.CopyTo(new Span<byte>(data, bytes.Length));
            return new sl_bytes { data = data, size = (nuint)bytes.Length };
        }

        /// <summary>Converts a list of values.</summary>
        public sl_list_sl_value Values(ReadOnlySpan<Value> values, Encoding encoding)
        {
            var items = (sl_value*)Allocate(checked(values.Length * sizeof(sl_value)));
            for (int index = 0; index < values.Length; index++)
            {
                items[index] = Spans.Readable(values)[index].ToNative(this, encoding);
            }
            return new sl_list_sl_value { items = items, count = (nuint)values.Length };
        }

        private byte* Allocate(int length)
        {
            int padded = checked(length + Alignment) / Alignment * Alignment;
            if (padded > size - used)
            {
                int larger = (int)Math.Min(int.MaxValue, Math.Max(2L * size, padded + 4096L));
                block = (byte*)Marshal.AllocHGlobal(larger);
                blocks.Add((IntPtr)block);
                (size, used) = (larger, 0);
            }
            byte* start = block + used;
            used += padded;
            return start;
        }
    }
}
