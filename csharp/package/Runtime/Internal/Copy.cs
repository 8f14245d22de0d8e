using System;
using System.Runtime.InteropServices;
using System.Text;
using Scriptlift.Interop;

namespace Scriptlift.Internal
{
    /// <summary>Copies the text and the lists that C has lent into managed objects.</summary>
    internal static unsafe class Copy
    {
        /// <summary>Returns a span over C's memory, without copying. The span must not be passed to the host.</summary>
        public static ReadOnlySpan<byte> View(sl_bytes bytes) =>
            new ReadOnlySpan<byte>(bytes.data, checked((int)bytes.size));

        public static string Text(sl_bytes text, Encoding encoding) => encoding.GetString(View(text));

        /// <summary>Copies a message of the library's own, which is UTF-8.</summary>
        public static string Message(sl_bytes text) => Text(text, Encoding.UTF8);

        /// <summary>Copies UTF-8 text that ends in a NUL.</summary>
        public static string Terminated(byte* text) => Marshal.PtrToStringUTF8((IntPtr)text);

        public static string[] Texts(sl_list_sl_bytes texts, Encoding encoding) =>
            List(texts.items, texts.count, text => Text(text, encoding));

        public static ScriptFrame[] Trace(sl_list_sl_frame trace, Encoding encoding) =>
            List(trace.items, trace.count, frame => new ScriptFrame(Text(frame.function, encoding), frame.position));

        public static ScriptObject[] Objects(sl_list_u64 handles) =>
            List(handles.items, handles.count, handle => new ScriptObject(handle));

        /// <summary>Copies a list of faults. It allocates nothing if the list is empty.</summary>
        public static Fault[] Faults(sl_list_sl_fault faults, Encoding encoding)
        {
            Fault[] copies = faults.count == 0 ? Array.Empty<Fault>() : new Fault[faults.count];
            for (int index = 0; index < copies.Length; index++)
            {
                copies[index] = new Fault(faults.items[index], encoding);
            }
            return copies;
        }

        public static TResult[] List<T, TResult>(T* items, nuint count, Func<T, TResult> convert) where T : unmanaged
        {
            var copies = new TResult[count];
            for (int index = 0; index < copies.Length; index++)
            {
                copies[index] = convert(items[index]);
            }
            return copies;
        }
    }
}
