using System;
using System.Numerics;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;
using static Scriptlift.Interop.Native;

namespace Scriptlift
{
    /// <summary>
    /// A value of any VM. It converts implicitly from each type that it can hold, and explicitly to each.
    /// </summary>
    /// <remarks>
    /// Text that comes from a machine is borrowed, and lasts as long as a <see cref="ScriptText"/> does.
    /// </remarks>
    public readonly unsafe struct Value
    {
        /// <summary>The kind plus one, so that <c>default</c> can stand for an argument that is left out.</summary>
        private readonly int kindAndOne;

        /// <summary>
        /// The payload: a number, the halves of a handle, a vector, or the start, length and generation of text.
        /// </summary>
        private readonly int first, second, third;

        /// <summary>
        /// The owner of the value's text, if it has any: a string, an array of bytes or a <see cref="TextBuffer"/>.
        /// </summary>
        private readonly object? text;

        private Value(ValueKind kind, int first = 0, int second = 0, int third = 0, object? text = null)
        {
            kindAndOne = (int)kind + 1;
            this.first = first;
            this.second = second;
            this.third = third;
            this.text = text;
        }

        /// <summary>No result, the default result, or GSC's undefined.</summary>
        public static Value None => new Value(ValueKind.None);

        /// <summary>The type of the value.</summary>
        public ValueKind Kind => IsOmitted ? ValueKind.None : (ValueKind)(kindAndOne - 1);

        internal bool IsOmitted => kindAndOne == 0;

        private ulong Handle => (uint)first | (ulong)(uint)second << 32;

        private bool HasText => Kind is ValueKind.Text or ValueKind.Localized or ValueKind.Animation;

        /// <summary>
        /// Returns the answer with which a Pathologic native makes its script wait. The native is then polled,
        /// which means called again, and the next poll gets <paramref name="state"/>.
        /// </summary>
        public static Value Wait(ulong state) => OfHandle(ValueKind.Wait, state);

        /// <summary>Makes a boolean value.</summary>
        public static implicit operator Value(bool truth) => new Value(ValueKind.Bool, truth ? 1 : 0);

        /// <summary>Makes an int value.</summary>
        public static implicit operator Value(int number) => new Value(ValueKind.Int, number);

        /// <summary>Makes a float value.</summary>
        public static implicit operator Value(float number) => new Value(ValueKind.Float, Bits(number));

        /// <summary>Makes a vector value.</summary>
        public static implicit operator Value(Vector3 vector) =>
            new Value(ValueKind.Vector, Bits(vector.X), Bits(vector.Y), Bits(vector.Z));

        /// <summary>Makes a text value, which is encoded when it is passed. Null gives <see cref="None"/>.</summary>
        public static implicit operator Value(string? text) =>
            text == null ? None : new Value(ValueKind.Text, text: text);

        /// <summary>Makes a text value from bytes that are already in the module's encoding.</summary>
        public static implicit operator Value(ArraySegment<byte> bytes) =>
            new Value(ValueKind.Text, bytes.Offset, bytes.Count, text: bytes.Array);

        /// <summary>Makes a value from text that is borrowed from a machine.</summary>
        public static implicit operator Value(ScriptText text) => OfText(ValueKind.Text, text);

        /// <summary>Makes a value that refers to an object.</summary>
        public static implicit operator Value(ScriptObject handle) => OfHandle(ValueKind.Object, handle.Handle);

        /// <summary>Makes a value that refers to an array.</summary>
        public static implicit operator Value(ScriptArray handle) => OfHandle(ValueKind.Array, handle.Handle);

        /// <summary>Makes a value that refers to a function.</summary>
        public static implicit operator Value(ScriptFunction handle) => OfHandle(ValueKind.Function, handle.Handle);

        /// <summary>Reads a boolean or an int as a boolean.</summary>
        public static explicit operator bool(Value value) => (int)value != 0;

        /// <summary>Reads an int or a boolean as an int.</summary>
        public static explicit operator int(Value value) =>
            value.Kind == ValueKind.Bool ? value.first : value.Expect(ValueKind.Int).first;

        /// <summary>Reads a float or an int as a float.</summary>
        public static explicit operator float(Value value) =>
            value.Kind == ValueKind.Int ? value.first : Float(value.Expect(ValueKind.Float).first);

        /// <summary>Reads a vector.</summary>
        public static explicit operator Vector3(Value value) =>
            new Vector3(Float(value.Expect(ValueKind.Vector).first), Float(value.second), Float(value.third));

        /// <summary>Reads text into a new string.</summary>
        public static explicit operator string(Value value) => value.text as string ?? ((ScriptText)value).ToString();

        /// <summary>Reads text that has come from a machine, without allocating.</summary>
        public static explicit operator ScriptText(Value value)
        {
            if (value.text is TextBuffer buffer)
            {
                return new ScriptText(buffer, value.first, value.second, value.third);
            }
            throw new InvalidCastException($"The value is {value.Kind}, and not text from a machine.");
        }

        /// <summary>Reads an object. <see cref="None"/> gives null.</summary>
        public static explicit operator ScriptObject(Value value) =>
            value.Kind == ValueKind.None ? default : new ScriptObject(value.Expect(ValueKind.Object).Handle);

        /// <summary>Reads an array.</summary>
        public static explicit operator ScriptArray(Value value) =>
            new ScriptArray(value.Expect(ValueKind.Array).Handle);

        /// <summary>Reads a function.</summary>
        public static explicit operator ScriptFunction(Value value) =>
            new ScriptFunction(value.Expect(ValueKind.Function).Handle);

        /// <summary>Describes the value, for a log.</summary>
        public override string ToString() => Kind switch
        {
            ValueKind.None => "none",
            ValueKind.Bool => ((bool)this).ToString(),
            ValueKind.Int => FormattableString.Invariant($"{first}"),
            ValueKind.Float => FormattableString.Invariant($"{Float(first)}"),
            ValueKind.Vector => FormattableString.Invariant($"({Float(first)}, {Float(second)}, {Float(third)})"),
            _ when text is string or TextBuffer => (string)this,
            _ when HasText => $"{second} bytes",
            _ => $"{Kind} {Handle}",
        };

        internal static Value FromNative(sl_value* value, TextBuffer texts) => value->type switch
        {
            SL_VOID => None,
            SL_BOOL or SL_INT => new Value((ValueKind)value->type, value->integer),
            SL_FLOAT => value->real,
            SL_VECTOR => *(Vector3*)value->vector,
            SL_TEXT or SL_WIDE_TEXT => texts.Add(value->text),
            SL_LOCALIZED or SL_ANIMATION => OfText((ValueKind)value->type, texts.Add(value->text)),
            _ => OfHandle((ValueKind)value->type, value->handle),
        };

        internal sl_value ToNative(Scratch scratch, Encoding encoding)
        {
            var value = new sl_value { type = (uint)Kind };
            if (HasText)
            {
                value.text = text switch
                {
                    string characters => scratch.Text(characters, encoding),
                    TextBuffer => scratch.Bytes(((ScriptText)this).Span),
                    _ => scratch.Bytes(((byte[]?)text).AsSpan(first, second)),
                };
            }
            else if (Kind is ValueKind.Bool or ValueKind.Int)
            {
                value.integer = first;
            }
            else if (Kind == ValueKind.Float)
            {
                value.real = Float(first);
            }
            else if (Kind == ValueKind.Vector)
            {
                *(Vector3*)value.vector = (Vector3)this;
            }
            else
            {
                value.handle = Handle;
            }
            return value;
        }

        /// <summary>Sets a callback's result to this value, and returns the callback's status.</summary>
        internal int Answer(sl_answer* answer, Encoding encoding) =>
            Kind == ValueKind.None ? SL_OK : sl_answer_set(answer, ToNative(Scratch.Start(), encoding));

        private static Value OfHandle(ValueKind kind, ulong handle) =>
            new Value(kind, (int)handle, (int)(handle >> 32));

        private static Value OfText(ValueKind kind, ScriptText text) =>
            new Value(kind, text.Start, text.Length, text.Generation, text.Buffer);

        private static int Bits(float number) => BitConverter.SingleToInt32Bits(number);

        private static float Float(int bits) => BitConverter.Int32BitsToSingle(bits);

        private Value Expect(ValueKind kind) =>
            Kind == kind ? this : throw new InvalidCastException($"The value is {Kind}, and not {kind}.");
    }
}
