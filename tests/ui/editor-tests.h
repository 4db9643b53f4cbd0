#pragma once

#include "harness.h"

/* x → relu → y, and beside them a loose input z and a loose add. */
#define CHAIN                                                                                      \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 8]}, 'position': [0, 0]},"                    \
  "{'id': 'act', 'op': 'relu', 'inputs': {'x': 'x'}, 'position': [200, 0]},"                       \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'act'}, 'position': [600, 0]},"                     \
  "{'id': 'z', 'op': 'input', 'attrs': {'shape': [4, 8]}, 'position': [0, 200]},"                  \
  "{'id': 'sum', 'op': 'add', 'position': [300, 200]}"

/* At 100%, so that a pixel is a unit, with the origin near the top left corner. */
FbWindow *open_at_full_size (const char *nodes);
FbSpot shifted (FbSpot spot, int dx, int dy);
/* Presses @key, types @text, and presses Return. */
void choose (const char *key, const char *text);

/* Saves, and compares the file's wires, "x>act.x act>y.x", in the order of the nodes. */
void assert_wires (FbWindow *window, const char *expected);
/* Saves, and compares a key of that node, or with NULL of the graph, as JSON with ' for ". A
 * missing key is "". */
void assert_saved (FbWindow *window, const char *id, const char *key, const char *expected);
void assert_selection (FbWindow *window, const char *expected);
/* Writes f32 zeros of shape [3, 5] under each of two @keys, or with NULL as one tensor. */
char *write_tensor (const char *name, const char *const *keys);
/* The paths of the drafts' graphs. */
GStrv list_drafts (void);
guint count_drafts (void);

void add_pointer_tests (void);
void add_canvas_tests (void);
void add_keyboard_tests (void);
void add_editing_tests (void);
void add_block_tests (void);
void add_random_command_tests (void);
void add_inspector_tests (void);
void add_document_tests (void);
void add_background_tests (void);
void add_interop_tests (void);
