#include "zenkit/scriptlift/instance.hh"

#include <algorithm>
#include <new>

#include "zenkit/scriptlift/errors.hh"
#include "zenkit/scriptlift/symbol.hh"

namespace zenkit {
namespace {

constexpr std::size_t WORD_SIZE = 4;
constexpr std::size_t WORDS_IN_STRING = sizeof(std::string) / WORD_SIZE;

/// Returns the index of the word at which an element of a member starts.
std::size_t first_word(const DaedalusSymbol &member, std::uint32_t element) {
    const std::size_t words = member.type() == DaedalusDataType::STRING ? WORDS_IN_STRING : 1;
    return member.offset_as_member() / WORD_SIZE + element * words;
}

} // namespace

DaedalusOpaqueInstance::DaedalusOpaqueInstance(const DaedalusSymbol &script_class,
                                               const std::vector<DaedalusSymbol *> &members) {
    if (script_class.registered_to() != typeid(DaedalusOpaqueInstance)) {
        throw DaedalusVmException("`" + script_class.name() + "` is not registered as opaque");
    }
    bytes_ = std::make_unique<std::uint8_t[]>(script_class.class_size());
    contents_.resize(script_class.class_size() / WORD_SIZE, Content::number);
    for (const DaedalusSymbol *member : members) {
        if (member->type() != DaedalusDataType::STRING ||
            member->parent() != script_class.index()) {
            continue;
        }
        for (std::uint32_t element = 0; element < member->count(); ++element) {
            const std::size_t word = first_word(*member, element);
            new (&bytes_[word * WORD_SIZE]) std::string();
            std::fill_n(&contents_[word], WORDS_IN_STRING, Content::rest_of_string);
            contents_[word] = Content::start_of_string;
        }
    }
}

DaedalusOpaqueInstance::~DaedalusOpaqueInstance() {
    for (std::size_t word = 0; word < contents_.size(); ++word) {
        if (contents_[word] == Content::start_of_string) {
            std::destroy_at(
                std::launder(reinterpret_cast<std::string *>(&bytes_[word * WORD_SIZE])));
        }
    }
}

bool DaedalusOpaqueInstance::has_room_for(const DaedalusSymbol &member,
                                          std::uint32_t element) const {
    const std::size_t word = first_word(member, element);
    const bool is_string = member.type() == DaedalusDataType::STRING;
    return word < contents_.size() &&
           contents_[word] == (is_string ? Content::start_of_string : Content::number);
}

DaedalusTransientInstance::DaedalusTransientInstance() {
    type_ = &typeid(DaedalusTransientInstance);
}

} // namespace zenkit
