/* libbpf is loaded when BTF or BPF is first needed. */
#pragma once

#include "base/lazy.h"

#include <bpf/libbpf_version.h>

#define LIBBPF_SONAME "libbpf.so." G_STRINGIFY(LIBBPF_MAJOR_VERSION)
#define LIBBPF(function) LAZY(LIBBPF_SONAME, function)
