/* Reads what torch.export.save writes, from PyTorch 2.9 on. */
#pragma once

#include "interop/model/reader.h"

extern const FbModelReader fb_pt2_reader;
