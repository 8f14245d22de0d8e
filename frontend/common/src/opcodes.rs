//! The one table from which a VM's decoder, assembler, lister and generator learn its opcodes.

/// The result of decoding the bytes at one address. `O` is the VM's opcode type.
#[derive(Clone, Copy, Debug)]
pub enum Encoded<O> {
    /// An opcode, and its operand's bytes as a little-endian number.
    Known(O, u64),
    /// One byte that is no opcode.
    Unknown,
    /// An instruction that the end of the code cuts short.
    Truncated,
}

/// Declares `Opcode` from rows of byte, name, mnemonic and operand kind. The kinds are variants of
/// the caller's `OperandKind`, which has a `const fn size(self) -> u32`.
///
/// A row such as `1 Mul "imul" None,` gives the byte 1 the variant `Mul`, the mnemonic `imul` and the operand kind
/// `OperandKind::None`.
#[macro_export]
macro_rules! opcodes {
    ($($byte:literal $name:ident $mnemonic:literal $operand:ident,)*) => {
        /// An opcode of this VM. Each variant's discriminant is the byte that encodes it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub(crate) enum Opcode {
            $($name = $byte,)*
        }

        impl Opcode {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];

            /// The opcode for each byte. This table and `SIZES` save the decoder two unpredictable jumps.
            const BY_BYTE: [Option<Self>; 256] = {
                let mut table = [None; 256];
                $(table[$byte] = Some(Self::$name);)*
                table
            };
            const SIZES: [u8; 256] = {
                let mut table = [0; 256];
                $(table[$byte] = 1 + OperandKind::$operand.size() as u8;)*
                table
            };

            /// Returns the opcode that a byte encodes, if there is one.
            #[inline]
            fn from_byte(byte: u8) -> Option<Self> {
                Self::BY_BYTE[usize::from(byte)]
            }

            /// Decodes the start of `code`.
            #[inline]
            pub(crate) fn read(code: &[u8]) -> $crate::Encoded<Self> {
                use $crate::Encoded::{Known, Truncated, Unknown};
                let Some(opcode) = code.first().copied().and_then(Self::from_byte) else {
                    return if code.is_empty() { Truncated } else { Unknown };
                };
                // One load and a mask avoid a loop of unpredictable length.
                if let Some(&word) = code[1..].first_chunk()
                    && opcode.size() <= 8
                {
                    let mask = (1 << (8 * (opcode.size() - 1))) - 1;
                    return Known(opcode, u64::from_le_bytes(word) & mask);
                }
                let Some(operand) = code.get(1..opcode.size() as usize) else {
                    return Truncated;
                };
                Known(opcode, operand.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte)))
            }

            /// Decodes `code` from start to end, as a listing shows it: each item with its address.
            pub(crate) fn sweep(code: &[u8]) -> Vec<(u32, $crate::Encoded<Self>)> {
                let mut items = Vec::new();
                let mut address = 0;
                while (address as usize) < code.len() {
                    let encoded = Self::read(&code[address as usize..]);
                    items.push((address, encoded));
                    address += match encoded {
                        $crate::Encoded::Known(opcode, _) => opcode.size(),
                        _ => 1,
                    };
                }
                items
            }

            /// Returns the mnemonics of the opcodes at some addresses of `code`.
            #[cfg(feature = "generate")]
            pub(crate) fn mnemonics_at(
                code: &[u8],
                addresses: &[u32],
            ) -> std::collections::BTreeSet<&'static str> {
                let opcode = |&address: &u32| Self::from_byte(*code.get(address as usize)?);
                addresses.iter().filter_map(opcode).map(Self::mnemonic).collect()
            }

            /// Returns the opcode whose name in listings is `word`, in any letter case.
            pub(crate) fn from_mnemonic(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|op| op.mnemonic().eq_ignore_ascii_case(word))
            }

            /// Returns the opcode's name in listings.
            pub(crate) fn mnemonic(self) -> &'static str {
                match self {
                    $(Self::$name => $mnemonic,)*
                }
            }

            /// Returns the kind of operand that follows the opcode's byte.
            #[inline]
            pub(crate) const fn operand(self) -> OperandKind {
                match self {
                    $(Self::$name => OperandKind::$operand,)*
                }
            }

            /// Returns the length of the whole instruction, in bytes.
            #[inline]
            pub(crate) const fn size(self) -> u32 {
                Self::SIZES[self as usize] as u32
            }
        }
    };
}
