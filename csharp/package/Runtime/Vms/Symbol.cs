using System;
using System.Collections.Generic;
using System.Text;
using Scriptlift.Internal;
using Scriptlift.Interop;

namespace Scriptlift
{
    /// <summary>The kind of a Daedalus symbol.</summary>
    public enum SymbolKind
    {
        /// <summary>A symbol without a type.</summary>
        Void = 0,

        /// <summary>One or more floats.</summary>
        Float = 1,

        /// <summary>One or more ints.</summary>
        Int = 2,

        /// <summary>One or more strings.</summary>
        String = 3,

        /// <summary>A class.</summary>
        Class = 4,

        /// <summary>A function, or a variable that refers to one.</summary>
        Func = 5,

        /// <summary>A prototype.</summary>
        Prototype = 6,

        /// <summary>An instance, or a variable that refers to an object.</summary>
        Instance = 7,
    }

    /// <summary>A symbol of a Daedalus module.</summary>
    public readonly struct Symbol : IEquatable<Symbol>
    {
        /// <summary>Wraps an index, such as scripts pass for an instance.</summary>
        public Symbol(uint index) => Index = index;

        /// <summary>The symbol's index in the module.</summary>
        public uint Index { get; }

        /// <summary>Returns whether two values have the same index.</summary>
        public static bool operator ==(Symbol left, Symbol right) => left.Index == right.Index;

        /// <summary>Returns whether two values have different indices.</summary>
        public static bool operator !=(Symbol left, Symbol right) => left.Index != right.Index;

        /// <inheritdoc/>
        public bool Equals(Symbol other) => this == other;

        /// <inheritdoc/>
        public override bool Equals(object? obj) => obj is Symbol other && this == other;

        /// <inheritdoc/>
        public override int GetHashCode() => Index.GetHashCode();

        internal static unsafe Symbol[] List(sl_list_u32 indices) =>
            Copy.List(indices.items, indices.count, index => new Symbol(index));
    }

    /// <summary>The header of a Daedalus symbol.</summary>
    public sealed class SymbolInfo
    {
        internal unsafe SymbolInfo(in sl_symbol_info header, Encoding encoding)
        {
            Name = Copy.Text(header.name, encoding);
            Kind = (SymbolKind)header.kind;
            Count = (int)header.count;
            IsConst = header.is_const != 0;
            IsMember = header.is_member != 0;
            IsExternal = header.is_external != 0;
            Class = header.class_symbol == Native.SL_NONE ? null : new Symbol(header.class_symbol);
            Members = Symbol.List(header.members);
            Parameters = Symbol.List(header.parameters);
        }

        /// <summary>The symbol's name.</summary>
        public string Name { get; }

        /// <summary>The symbol's kind.</summary>
        public SymbolKind Kind { get; }

        /// <summary>An array's length, a function's number of parameters, or a class's number of members.</summary>
        public int Count { get; }

        /// <summary>Whether the symbol is constant.</summary>
        public bool IsConst { get; }

        /// <summary>Whether the symbol is a member of a class.</summary>
        public bool IsMember { get; }

        /// <summary>Whether the symbol is a function that the host supplies.</summary>
        public bool IsExternal { get; }

        /// <summary>The class that the symbol is, or that its parents lead to.</summary>
        public Symbol? Class { get; }

        /// <summary>The members of the symbol's <see cref="Class"/>.</summary>
        public IReadOnlyList<Symbol> Members { get; }

        /// <summary>A function's parameters.</summary>
        public IReadOnlyList<Symbol> Parameters { get; }
    }
}
