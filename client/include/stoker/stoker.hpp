#pragma once

#include <stoker/augmentations.hpp>
#include <stoker/batch.hpp>
#include <stoker/errors.hpp>
#include <stoker/loader.hpp>
#include <stoker/ops.hpp>
#include <stoker/sources.hpp>
#include <stoker/spec.hpp>
#include <stoker/tensor.hpp>
