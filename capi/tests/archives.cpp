// Tests of the games' archives, and of the cache's folder.

#include <filesystem>
#include <fstream>
#include <random>

#include "needs.hpp"

namespace {

namespace fs = std::filesystem;

/// A new folder, which is deleted with all that is in it. No one code page has its name.
struct Folder {
    fs::path path =
        fs::temp_directory_path() / fs::u8path("scriptlift-\xd0\x96\xe6\xbc\xa2\xf0\x9f\x8e\xae-" +
                                               std::to_string(std::random_device()()));
    Folder() { fs::create_directory(path); }
    ~Folder() { fs::remove_all(path); }
};

std::string words(std::initializer_list<uint32_t> numbers) {
    std::string encoded;
    for (uint32_t number : numbers) {
        for (int shift = 0; shift < 32; shift += 8) {
            encoded += static_cast<char>(number >> shift & 0xff);
        }
    }
    return encoded;
}

std::string record(std::string name, uint32_t offset, uint32_t size, uint32_t flags) {
    name.resize(64, ' ');
    return name + words({offset, size, flags, 0});
}

/// An archive as Union compresses it, in which `_WORK/A.TXT` holds `aa`.
std::string compressed_archive() {
    const std::string block("\x78\x9c\x4b\x4c\x04\x00\x01\x25\x00\xc3", 10);
    return std::string(256, '\x1a') + "PSVDSC_V2.00\n\r\n\r" + words({2, 1, 0, 2, 296, 0xa0}) +
           record("_WORK", 1, 0, 0xc0000000) + record("A.TXT", 456, 2, 0x40000000) +
           words({2, 8192, 1}) + words({2, 10, 8192}) + block;
}

} // namespace

TEST(a_gothic_archive_is_read_from_memory_and_from_a_file) {
    const std::string archive = compressed_archive();
    const Folder folder;
    const std::string path = (folder.path / "union.vdf").u8string();
    std::ofstream(fs::u8path(path), std::ios::binary) << archive;

    using vms::daedalus::Archive;
    for (Archive opened : {Archive::load(archive), Archive::open(path.c_str())}) {
        EXPECT(opened.names() == std::vector<std::string>{"_WORK/A.TXT"});
        EXPECT(opened.read("a.txt") == "aa");
        EXPECT(status_of([&] { opened.read("b.txt"); }) == SL_ERROR_IO);
    }
    EXPECT(status_of([&] { Archive::load(archive.substr(0, 300)); }) == SL_ERROR_IO);
}

TEST(a_pathologic_archive_is_read_from_memory_and_from_a_file) {
    const std::string archive = "LP1C" + words({0, 1}) + "\5a.bin" + words({2, 34, 0, 0}) + "aa";
    const Folder folder;
    const std::string path = (folder.path / "Scripts.vfs").u8string();
    std::ofstream(fs::u8path(path), std::ios::binary) << archive;

    using vms::pathologic::Archive;
    for (Archive opened : {Archive::load(archive), Archive::open(path.c_str())}) {
        EXPECT(opened.names() == std::vector<std::string>{"a.bin"} && opened.read("A.BIN") == "aa");
    }
}

TEST(a_cache_keeps_its_size_and_says_what_it_refuses) {
    if (std::string(engine.name) != "jit") {
        return;
    }
    const Folder folder;
    const std::string script = assemble(".format pxd\n.program p\nreturn");
    // Loads the script, and gives the number of files that the cache has refused.
    const auto start = [&](uint64_t max_bytes) {
        const ObjectFile::Cache cache(folder.path.u8string().c_str(), max_bytes);
        const Module module(SL_PXD, script, Config().set_cache(cache));
        cache.wait();
        return cache.take_refusals().size();
    };
    EXPECT(start(1) == 0 && fs::is_empty(folder.path));
    EXPECT(start(1 << 20) == 0 && !fs::is_empty(folder.path));
    fs::resize_file(fs::directory_iterator(folder.path)->path(), 10);
    EXPECT(start(1 << 20) == 1);
    EXPECT(start(1 << 20) == 0);
}
