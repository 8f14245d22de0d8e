// Loading scripts.

#ifndef SCRIPTLIFT_MODULE_HPP
#define SCRIPTLIFT_MODULE_HPP

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "value.hpp"

namespace scriptlift {

namespace detail {

/// A handle that its copies share. `make` is given the place for it.
template <class T, auto Free> class Shared {
public:
    operator T *() const noexcept { return handle_.get(); }

protected:
    template <class Make> explicit Shared(Make make) {
        T *made = nullptr;
        check(make(&made));
        handle_.reset(made, Free);
    }

private:
    std::shared_ptr<T> handle_;
};

} // namespace detail

/// A script's file, from its listing.
inline std::string assemble(std::string_view listing) {
    sl_bytes file;
    check(sl_assemble(bytes(listing), &file));
    return std::string(view(file));
}

/// Native code. Use no file that a stranger could have written.
class ObjectFile : public detail::Shared<sl_object_file, sl_object_file_free> {
public:
    static ObjectFile open(const char *path) {
        return ObjectFile([&](sl_object_file **made) { return sl_object_file_open(path, made); });
    }
    static ObjectFile load(std::string_view file) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_load(bytes(file), made); });
    }
    static ObjectFile link(const void *descriptor) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_link(descriptor, made); });
    }

private:
    using Shared::Shared;
};

class Config : public detail::Shared<sl_config, sl_config_free> {
public:
    Config() : Shared(sl_config_new) {}
    Config &set(sl_setting setting, uint32_t to) {
        return check(sl_config_set(*this, setting, to)), *this;
    }
    Config &add(const ObjectFile &object) {
        return check(sl_config_add_object_file(*this, object)), *this;
    }
};

class Module : public detail::Shared<sl_module, sl_module_free> {
public:
    Module(sl_vm vm, std::string_view file, const sl_config *config = nullptr)
        : Shared([&](sl_module **made) { return sl_module_load(config, vm, bytes(file), made); }) {}

    /// Takes what a function such as sl_gsc_link leaves in the place that `make` is given.
    template <class Make> static Module from(Make make) { return Module(make); }

    sl_vm vm() const {
        sl_vm vm = 0;
        return check(sl_module_vm(*this, &vm)), vm;
    }

    /// Daedalus: a symbol, if there is one of that name.
    std::optional<uint32_t> find(const char *name) const {
        uint32_t symbol = 0;
        const sl_status status = sl_daedalus_find(*this, name, &symbol);
        return status == SL_ERROR_NOT_FOUND ? std::nullopt : std::optional((check(status), symbol));
    }

    uint32_t symbol(const char *name) const {
        uint32_t symbol = 0;
        return check(sl_daedalus_find(*this, name, &symbol)), symbol;
    }

    std::vector<uint32_t> instances_of(const char *class_name) const {
        sl_symbols instances;
        return check(sl_daedalus_instances_of(*this, symbol(class_name), &instances)),
               to_vector(instances);
    }

private:
    using Shared::Shared;
};

} // namespace scriptlift

#endif
