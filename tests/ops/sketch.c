#include "sketch.h"

FbGraph *
fb_sketch (const char *op, const char *inputs, const char *attrs)
{
  g_auto (GStrv) operands = g_strsplit (inputs, "; ", -1);
  g_autoptr (GString) nodes = g_string_new (NULL), wires = g_string_new (NULL);

  for (char **operand = operands; *operand; operand++) {
    g_auto (GStrv) parts =
      g_regex_split_simple ("^(\\w+): (\\w+) (\\[.*\\]) ?(\\w*)$", *operand, 0, 0);
    g_autofree char *port = g_strndup (*operand, strcspn (*operand, ":"));

    if (parts[1])
      g_string_append_printf (
        nodes,
        "{'id': '%s', 'op': 'input', 'attrs': {'dtype': '%s', 'shape': %s, 'layout': '%s'}},", port,
        parts[2], parts[3], parts[4] && *parts[4] ? parts[4] : "row_major");
    else
      g_string_append_printf (nodes, "{'id': '%s', 'op': 'constant', 'attrs': {'value': %s}},",
                              port, *operand + strlen (port) + 1);
    g_string_append_printf (wires, "%s'%s': '%s'", wires->len ? ", " : "", port, port);
  }
  return fb_test_graph ("{'fuseboard': 1, 'dims': {'M': 6}, 'nodes': [%s {'id': 'n', 'op': '%s', "
                        "'inputs': {%s}, 'attrs': {%s}}]}",
                        nodes->str, op, wires->str, attrs);
}
