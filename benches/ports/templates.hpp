// Builds the model-written scripts from the templates in `scripts/`.
//
// A template is a listing with a few additions, which keep a large game short:
//
// | in a template | stands for |
// |---|---|
// | `|` | the end of a line |
// | `.repeat COUNT` ... `.end` | that many copies of the lines between |
// | `{n}`, `{n%K}` | the number of the copy, from 0; and that modulo K |
// | `pushv "TEXT"` | in Daedalus, a push of a new string constant |
// | `pushi &NAME` | in Daedalus, a push of a symbol's index |
// | `.module PATH` | in GSC, the start of a module |

#pragma once

#include <map>
#include <string>

namespace ports {

/// Reads a whole file, and throws if it cannot.
std::string read_file(const std::string &path);

/// Builds the Daedalus file of a template.
std::string build_daedalus(const std::string &name);

/// Builds the GSC modules of a template, by their paths.
std::map<std::string, std::string> build_gsc(const std::string &name);

} // namespace ports
