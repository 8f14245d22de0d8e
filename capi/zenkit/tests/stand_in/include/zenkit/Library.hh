// A stand-in for ZenKit's macros.
#pragma once

#define ZKAPI
#define ZKREM(reason) [[deprecated(reason)]]
