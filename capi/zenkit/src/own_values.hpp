// The values that a symbol holds itself.
#pragma once

#include <vector>

#include "zenkit/scriptlift/symbol.hh"

namespace zenkit {

/// Only the vector for the symbol's type has elements: one for each of the symbol's.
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
