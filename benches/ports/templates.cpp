#include "templates.hpp"

#include <fstream>
#include <sstream>
#include <vector>

#include <scriptlift.hpp>

namespace ports {
namespace {

using Lines = std::vector<std::string>;

/// Returns the rest of a line after `prefix`, or nothing if the line does not start with it.
std::optional<std::string> after(const std::string &line, std::string_view prefix) {
    if (line.compare(0, prefix.size(), prefix) != 0) {
        return std::nullopt;
    }
    return line.substr(prefix.size());
}

/// Splits a template into lines, without comments or the spaces around them.
Lines split(const std::string &text) {
    Lines lines;
    std::istringstream rows(text);
    for (std::string row; std::getline(rows, row);) {
        std::istringstream parts(row.substr(0, row.find(';')));
        for (std::string part; std::getline(parts >> std::ws, part, '|');) {
            lines.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
        }
    }
    return lines;
}

/// Replaces each `{n}` and `{n%K}` in a line.
std::string substitute(std::string line, int copy) {
    for (size_t start = line.find("{n"); start != std::string::npos; start = line.find("{n")) {
        const int number = line[start + 2] == '%' ? copy % std::stoi(line.substr(start + 3)) : copy;
        line.replace(start, line.find('}', start) + 1 - start, std::to_string(number));
    }
    return line;
}

/// Reads a template, and writes out its `.repeat`s.
Lines expand(const std::string &name) {
    Lines expanded;
    Lines block;
    int copies = 0;
    for (const std::string &line : split(read_file(PORTS_SCRIPTS "/" + name))) {
        if (const auto count = after(line, ".repeat ")) {
            copies = std::stoi(*count);
        } else if (line == ".end") {
            for (int copy = 0; copy < copies; copy++) {
                for (const std::string &repeated : block) {
                    expanded.push_back(substitute(repeated, copy));
                }
            }
            block.clear();
            copies = 0;
        } else if (copies > 0) {
            block.push_back(line);
        } else {
            expanded.push_back(line);
        }
    }
    return expanded;
}

/// Assembles a Daedalus template, with the indices that `symbols` has, or else with zeros.
std::string assemble_daedalus(const Lines &lines, const scriptlift::Module *symbols) {
    std::ostringstream listing;
    std::ostringstream constants;
    int next_constant = 10000;
    for (const std::string &line : lines) {
        if (const auto text = after(line, "pushv \"")) {
            constants << ".string $" << next_constant << " const values=\"" << *text << '\n';
            listing << "pushv $" << next_constant << '\n';
            next_constant += 1;
        } else if (const auto name = after(line, "pushi &")) {
            listing << "pushi " << (symbols ? symbols->symbol(name->c_str()) : 0) << '\n';
        } else {
            listing << line << '\n';
        }
    }
    return scriptlift::assemble(listing.str() + constants.str());
}

} // namespace

std::string read_file(const std::string &path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) {
        throw std::runtime_error("cannot read " + path);
    }
    std::ostringstream contents;
    contents << file.rdbuf();
    return contents.str();
}

std::string build_daedalus(const std::string &name) {
    const Lines lines = expand(name);
    const scriptlift::Module symbols(SL_DAEDALUS, assemble_daedalus(lines, nullptr));
    return assemble_daedalus(lines, &symbols);
}

std::map<std::string, std::string> build_gsc(const std::string &name) {
    std::map<std::string, std::string> modules;
    std::string path;
    for (const std::string &line : expand(name)) {
        if (const auto next = after(line, ".module ")) {
            path = *next;
            modules[path] = ".format gsc 1\n";
        } else {
            modules.at(path) += line + '\n';
        }
    }
    for (auto &[_, contents] : modules) {
        contents = scriptlift::assemble(contents);
    }
    return modules;
}

} // namespace ports
