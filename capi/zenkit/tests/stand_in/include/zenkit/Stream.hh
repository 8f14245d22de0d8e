// A stand-in for ZenKit's streams, which reads little-endian values from memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "zenkit/Logger.hh"

namespace zenkit {

enum class Whence { BEG, CUR, END };

class Read {
public:
    static std::unique_ptr<Read> from(const std::byte *bytes, std::size_t size) {
        auto stream = std::make_unique<Read>();
        stream->bytes_ = std::string_view(reinterpret_cast<const char *>(bytes), size);
        return stream;
    }

    std::size_t read(void *buffer, std::size_t size) {
        const std::size_t copied = bytes_.copy(static_cast<char *>(buffer), size, position_);
        position_ += copied;
        return copied;
    }

    void seek(std::ptrdiff_t offset, Whence whence) {
        const std::size_t origins[] = {0, position_, bytes_.size()};
        position_ = origins[static_cast<int>(whence)] + static_cast<std::size_t>(offset);
    }

    [[nodiscard]] std::size_t tell() const { return position_; }

    std::uint8_t read_ubyte() { return read_value<std::uint8_t>(); }
    std::uint32_t read_uint() { return read_value<std::uint32_t>(); }
    std::int32_t read_int() { return read_value<std::int32_t>(); }

    /// Reads up to a line feed, a carriage return or a NUL, and passes over that.
    std::string read_line(bool) {
        const std::string_view rest = bytes_.substr(position_);
        const std::string line(rest.substr(0, rest.find_first_of(std::string_view("\n\r", 3))));
        position_ = std::min(position_ + line.size() + 1, bytes_.size());
        return line;
    }

private:
    template <class T> T read_value() {
        T value = 0;
        read(&value, sizeof(value));
        return value;
    }

    std::string_view bytes_;
    std::size_t position_ = 0;
};

} // namespace zenkit
