// The values that a symbol holds itself.
#pragma once

#include <vector>

#include "zenkit/scriptlift/symbol.hh"

namespace zenkit {

/// A symbol's own values. Only the vector for the symbol's type is used, and it has as many
/// elements as the symbol.
struct DaedalusSymbol::OwnValues {
    void resize(DaedalusDataType type, std::uint32_t count) {
        if (type == DaedalusDataType::STRING) {
            texts.resize(count);
        } else {
            words.resize(count);
        }
    }

    /// Ints, or the bits of floats.
    std::vector<std::int32_t> words;
    std::vector<std::string> texts;
    std::shared_ptr<DaedalusInstance> instance;
};

} // namespace zenkit
