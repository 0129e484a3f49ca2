#pragma once

// As on a device with its profiler off, a zone costs nothing. Its name must be a string literal.
#define DeviceZoneScopedN(name) static_assert(sizeof("" name) > 0)
