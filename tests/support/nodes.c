#include "nodes.h"

#include "graph/expand.h"
#include "support.h"

FbProgram *
fb_test_program (const char *nodes)
{
  g_autoptr (FbGraph) graph = fb_test_graph ("%.*s", (int)strlen (nodes) - 1, nodes);
  g_autoptr (GError) error = NULL;
  FbProgram *program = fb_graph_expand (graph, &error);

  g_assert_no_error (error);
  g_assert_false (fb_graph_has_errors (graph));
  return program;
}
