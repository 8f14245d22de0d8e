// Instances: initialising them, their members, and who keeps them alive.

#include "harness.hpp"

namespace {

const char *const SYMBOLS =
    ".func LEVEL const returns=int | .func MOOD const returns=int | .func FORGET const"
    "| .func SPAWN const external returns=instance | .func CHECK const external";

const char *const CODE = "LEVEL: gmovi OTHER | pushi 0 | pushv NPC.LEVEL | add | rsr"
                         "| MOOD: gmovi OTHER | pushi 0 | pushv NPC.MOOD | add | rsr"
                         "| FORGET: be SPAWN | pushvi OTHER | movvi | be CHECK"
                         "| pushvi SELF | pushvi OTHER | movvi | be CHECK | rsr";

} // namespace

TEST(an_initialiser_fills_the_struct_and_self_is_put_back) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    const auto sword = vm.init_instance<Weapon>("sword");
    vm.global_self()->set_instance(sword);
    const auto smith = vm.init_instance<Npc>("smith");
    EXPECT(smith->level == 3 && smith->name == "Harad" && smith->guild == Npc::Guild::smith);
    EXPECT(smith->attributes[2] == 40 && sword->value == 250);
    EXPECT(vm.global_self()->get_instance() == sword && vm.unsafe_get_gi() == nullptr);
    EXPECT(vm.find_symbol_by_instance(smith)->is_instance_of<Npc>());
    EXPECT(vm.find_symbol_by_name("npc.name")->get_string(0, smith.get()) == "Harad");
    EXPECT(vm.allocate_instance<Npc>("smith")->level == 0);
    EXPECT_THROWS(DaedalusVmException, vm.init_instance<Weapon>("smith"));
    EXPECT_THROWS(DaedalusVmException, vm.init_instance<Npc>("level"));
}

TEST(a_copy_of_an_instance_is_another_instance) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    const auto smith = vm.init_instance<Npc>("smith");
    const auto copy = std::make_shared<Npc>(*smith);
    copy->level = 9;
    vm.global_other()->set_instance(copy);
    EXPECT(vm.call_function<std::int32_t>("level") == 9);
    *copy = *smith;
    copy->level += 1;
    vm.global_other()->set_instance(copy);
    EXPECT(vm.call_function<std::int32_t>("level") == 4 &&
           vm.global_other()->get_instance() == copy);
}

TEST(an_instance_is_held_for_as_long_as_scripts_refer_to_it) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    const auto first = vm.init_instance<Npc>("smith");
    EXPECT(first.use_count() > 1);
    vm.allocate_instance<Npc>("smith");
    vm.push_int(0);
    vm.push_int(0);
    EXPECT(first.use_count() == 1);

    std::weak_ptr<Npc> spawned;
    std::string alive;
    vm.register_external("spawn", [&] {
        const auto npc = std::make_shared<Npc>(*first);
        spawned = npc;
        return npc;
    });
    vm.register_external("check", [&] { alive += spawned.expired() ? 'n' : 'y'; });
    for (int round = 0; round < 300; ++round) {
        alive.clear();
        vm.call_function("forget");
        EXPECT(alive == "yn");
    }
}

TEST(an_instance_outlives_its_vm_and_serves_two) {
    std::shared_ptr<Npc> smith;
    DaedalusVm second = make_vm(SYMBOLS, CODE);
    {
        DaedalusVm first = make_vm(SYMBOLS, CODE);
        smith = first.init_instance<Npc>("smith");
        for (int round = 0; round < 300; ++round) {
            DaedalusVm &vm = round % 2 == 0 ? first : second;
            smith->level = round;
            vm.global_other()->set_instance(smith);
            EXPECT(vm.call_function<std::int32_t>("level") == round);
            vm.global_other()->set_instance(nullptr);
        }
    }
    EXPECT(smith.use_count() == 1);
}

TEST(a_member_needs_a_registered_field_of_the_right_struct) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    EXPECT_THROWS(DaedalusNoContextError, vm.call_function("level"));
    vm.global_other()->set_instance(vm.init_instance<Weapon>("sword"));
    EXPECT_THROWS(DaedalusIllegalContextType, vm.call_function("level"));
    const auto smith = vm.init_instance<Npc>("smith");
    vm.global_other()->set_instance(smith);
    EXPECT_THROWS(DaedalusUnboundMemberAccess, vm.call_function("mood"));

    vm.register_member("npc.mood", &Npc::level);
    vm.register_member("npc.level", &Npc::guild);
    EXPECT(vm.call_function<std::int32_t>("mood") == 3 &&
           vm.call_function<std::int32_t>("level") == 1);
}

TEST(a_member_of_null_can_be_allowed_and_is_logged) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE, DaedalusVmExecutionFlag::ALLOW_NULL_INSTANCE_ACCESS);
    const Log log;
    EXPECT(vm.call_function<std::int32_t>("level") == 0);
    EXPECT(log.lines.size() == 1 && log.lines[0].find("NPC.LEVEL") != std::string::npos);
}

TEST(an_opaque_class_needs_no_struct) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    vm.register_as_opaque("npc");
    const auto smith = vm.init_opaque_instance(vm.find_symbol_by_name("smith"));
    DaedalusSymbol &name = *vm.find_symbol_by_name("npc.name");
    EXPECT(name.get_string(0, smith.get()) == "Harad");
    name.set_string("a name that is too long to be stored inline", 0, smith.get());
    vm.find_symbol_by_name("npc.mood")->set_int(6, 0, smith.get());
    vm.global_other()->set_instance(smith);
    EXPECT(vm.call_function<std::int32_t>("mood") == 6);
    EXPECT(vm.find_symbol_by_name("npc.attributes")->get_int(2, smith.get()) == 40);
}
