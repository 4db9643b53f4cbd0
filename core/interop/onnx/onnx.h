/* Reads ONNX models, from opset 6 on. */
#pragma once

#include "interop/model/reader.h"

extern const FbModelReader fb_onnx_reader;
