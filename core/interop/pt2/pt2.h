/* Reads what torch.export.save writes, from PyTorch 2.9 on. */
#pragma once

#include "interop/model/reader.h"

extern const FbModelReader fb_pt2_reader;

/* Whether it has a rule for the ATen op @name, such as "addmm". */
gboolean fb_pt2_has_rule (const char *name);
