// Instances: the host's objects whose members scripts read and write.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "zenkit/Library.hh"

namespace zenkit {

class DaedalusSymbol;

namespace dropin {

class Instances;
class Runtime;

/// The handle by which a machine last knew an instance. It only saves a search, since the machine
/// checks it before use. A copy of an instance is another instance, so the handle is not copied.
struct HandleHint {
    HandleHint() = default;
    HandleHint(const HandleHint &) noexcept {}
    HandleHint &operator=(const HandleHint &) noexcept { return *this; }

    std::atomic<std::uint64_t> handle{0};
};

} // namespace dropin

/// The base of every struct that stands for a script class.
class ZKAPI DaedalusInstance {
public:
    virtual ~DaedalusInstance() = default;

    /// Returns the index of the symbol that the instance was last allocated for, or UINT32_MAX.
    [[nodiscard]] std::uint32_t symbol_index() const { return symbol_index_; }

    /// Returns the C++ type that the instance was last allocated as, or null.
    [[nodiscard]] const std::type_info *instance_type() const { return type_; }

    /// A pointer for the host's own use.
    void *user_ptr = nullptr;

protected:
    /// Returns the address from which the offsets of members count. It must not change.
    virtual std::uint8_t *data() { return reinterpret_cast<std::uint8_t *>(this); }

    [[nodiscard]] virtual const std::uint8_t *data() const {
        return reinterpret_cast<const std::uint8_t *>(this);
    }

private:
    friend class DaedalusSymbol;
    friend class DaedalusTransientInstance;
    friend class DaedalusVm;
    friend class dropin::Instances;

    std::uint32_t symbol_index_ = UINT32_MAX;
    const std::type_info *type_ = nullptr;
    dropin::HandleHint hint_;
};

/// An instance of a class for which the host has no struct. See DaedalusScript::register_as_opaque.
class DaedalusOpaqueInstance final : public DaedalusInstance {
public:
    /// Creates an instance of a class that is registered as opaque. Its members start as zeros and
    /// empty strings.
    ZKAPI DaedalusOpaqueInstance(const DaedalusSymbol &script_class,
                                 const std::vector<DaedalusSymbol *> &members);
    ZKAPI ~DaedalusOpaqueInstance() override;

protected:
    std::uint8_t *data() override { return bytes_.get(); }
    [[nodiscard]] const std::uint8_t *data() const override { return bytes_.get(); }

private:
    friend class DaedalusSymbol;
    friend class dropin::Instances;

    /// What one 4-byte word of the instance holds.
    enum class Content : std::uint8_t { number, start_of_string, rest_of_string };

    /// Returns whether the instance has a value of the right kind (a number or a string) at the
    /// offset of a member's element. The member may belong to another class.
    [[nodiscard]] bool has_room_for(const DaedalusSymbol &member, std::uint32_t element) const;

    std::unique_ptr<std::uint8_t[]> bytes_;
    std::vector<Content> contents_;
};

/// An instance that has the members of every class, and reads and writes them through virtual
/// functions.
class ZKAPI DaedalusTransientInstance : public DaedalusInstance {
public:
    DaedalusTransientInstance();

protected:
    friend class DaedalusSymbol;

    // When a script reads a member, the getter may read the VM, but not change it.
    [[nodiscard]] virtual std::int32_t get_int(const DaedalusSymbol &member,
                                               std::uint16_t element) const = 0;
    [[nodiscard]] virtual float get_float(const DaedalusSymbol &member,
                                          std::uint16_t element) const = 0;
    [[nodiscard]] virtual const std::string &get_string(const DaedalusSymbol &member,
                                                        std::uint16_t element) const = 0;

    virtual void set_int(const DaedalusSymbol &member, std::uint16_t element,
                         std::int32_t value) = 0;
    virtual void set_float(const DaedalusSymbol &member, std::uint16_t element, float value) = 0;
    virtual void set_string(const DaedalusSymbol &member, std::uint16_t element,
                            std::string_view value) = 0;
};

} // namespace zenkit
