// The beginnings of a Gothic port. It keeps NPCs, items and dialogues in its own structs, and makes
// the hero go through every dialogue whose condition is true.
//
// Usage: gothic_port GOTHIC.DAT

#include <fstream>
#include <iostream>
#include <map>
#include <set>
#include <sstream>

#include <scriptlift.hpp>

namespace {

using scriptlift::Layout;
using scriptlift::Object;

struct Npc {
    int32_t id = 0, guild = 0, level = 0;
    std::string name[5];
    int32_t attribute[8] = {}, aivar[50] = {};
    /// The number of each item that the NPC has, keyed by the symbol of the item's instance.
    std::map<int32_t, int32_t> inventory;
};

struct Item {
    std::string name;
    int32_t value = 0;
};

/// One dialogue option. `condition` and `information` are script functions: the first says whether
/// the option is available, and the second plays it.
struct Info {
    int32_t npc = 0, condition = 0, information = 0;
    std::string description;
};

class Game {
public:
    explicit Game(const scriptlift::Module &module) : vm_(module) {
        // The game's scripts have faults that the original never noticed.
        vm_.on_fault([this](const sl_fault &) -> sl_recovery {
            faults_++;
            return SL_CONTINUE;
        });
        vm_.set_limit(SL_LIMIT_BUDGET, 1000000);
        bind_classes();
        bind_externals();
        create_all("C_ITEM", items_);
        create_all("C_NPC", npcs_);
        create_all("C_INFO", infos_);
    }

    /// Plays dialogues until no new one becomes available, and prints a summary.
    void play() {
        const Object hero = objects_.at(static_cast<int32_t>(vm_.module().symbol("PC_HERO")));
        vm_.set(vm_.variable("HERO"), hero);
        // One dialogue can open another.
        for (size_t before = SIZE_MAX; before != told_.size();) {
            before = told_.size();
            for (const auto &[instance, info] : infos_) {
                if (!told_.count(instance) && objects_.count(info.npc)) {
                    offer(instance, info, hero);
                }
            }
        }
        std::cout << npcs_.size() << " NPCs, " << items_.size() << " items, " << told_.size()
                  << " of " << infos_.size() << " dialogues told, " << mismatches_ << " misfits, "
                  << faults_ << " faults\n";
    }

private:
    void bind_classes() {
        Layout<Npc> npc;
        npc.field("id", &Npc::id)
            .field("guild", &Npc::guild)
            .field("level", &Npc::level)
            .field("name", &Npc::name);
        npc.field("attribute", &Npc::attribute).field("aivar", &Npc::aivar);
        Layout<Info> info;
        info.field("npc", &Info::npc)
            .field("condition", &Info::condition)
            .field("information", &Info::information);
        info.field("description", &Info::description);
        // The machine itself stores each member for which a struct has no matching field.
        mismatches_ += vm_.bind_class("C_NPC", npc).size() + vm_.bind_class("C_INFO", info).size();
        mismatches_ +=
            vm_.bind_class("C_ITEM",
                           Layout<Item>().field("name", &Item::name).field("value", &Item::value))
                .size();
    }

    void bind_externals() {
        vm_.bind_default([](const sl_call &) {});
        vm_.bind_pure_externals();
        vm_.bind("AI_Output", [this](Object speaker, Object, std::string_view line) {
            std::cout << "  " << npc(speaker).name[0] << ": " << line << '\n';
        });
        vm_.bind("CreateInvItems", [this](Object owner, int32_t item, int32_t count) {
            npc(owner).inventory[item] += count;
        });
        vm_.bind("Npc_HasItems",
                 [this](Object owner, int32_t item) { return npc(owner).inventory[item]; });
        vm_.bind("Npc_KnowsInfo", [this](Object, int32_t info) { return told_.count(info) > 0; });
    }

    /// Creates and initialises an object for each instance of a class, stored in a struct in `all`.
    /// The machine keeps pointers to the structs, which is safe since a map's elements never move.
    template <class Struct>
    void create_all(const char *class_name, std::map<int32_t, Struct> &all) {
        for (const uint32_t symbol : vm_.module().instances_of(class_name)) {
            const auto instance = static_cast<int32_t>(symbol);
            objects_[instance] = vm_.create(symbol, all[instance]);
            vm_.initialise(symbol, objects_[instance]);
        }
    }

    /// Returns the struct of an NPC. Throws a HostError if the object is null or of another class,
    /// since the game's scripts do pass such objects.
    Npc &npc(Object object) {
        Npc *found = vm_.struct_of<Npc>(object);
        if (!found) {
            throw scriptlift::HostError("that is no NPC");
        }
        return *found;
    }

    /// Plays one dialogue if its condition is true.
    void offer(int32_t instance, const Info &info, Object hero) {
        vm_.set(vm_.variable("SELF"), objects_.at(info.npc));
        vm_.set(vm_.variable("OTHER"), hero);
        if (run(info.condition) != 0) {
            told_.insert(instance);
            std::cout << "To " << npcs_.at(info.npc).name[0] << ": " << info.description << '\n';
            run(info.information);
        }
    }

    /// Calls the function in a `func` member. Returns its result, or 0 if the member is not set,
    /// the function has no result, or the call fails.
    int32_t run(int32_t function) {
        const auto callee = vm_.resolve_function(function);
        try {
            return callee ? vm_.call_dynamic(*callee).integer : 0;
        } catch (const scriptlift::Error &) {
            faults_++;
            return 0;
        }
    }

    std::map<int32_t, Npc> npcs_;
    std::map<int32_t, Item> items_;
    std::map<int32_t, Info> infos_;
    std::map<int32_t, Object> objects_;
    std::set<int32_t> told_;
    size_t mismatches_ = 0, faults_ = 0;
    /// The machine comes last, so that it is destroyed before the structs are.
    scriptlift::vms::daedalus::Machine vm_;
};

} // namespace

int main(int count, char **arguments) try {
    std::ifstream file(count == 2 ? arguments[1] : "", std::ios::binary);
    if (!file) {
        std::cerr << "Usage: gothic_port GOTHIC.DAT\n";
        return 2;
    }
    std::stringstream contents;
    contents << file.rdbuf();
    Game(scriptlift::Module(SL_DAEDALUS, contents.str())).play();
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
