#include "application.h"

#include <locale.h>

int
main (int argc, char **argv)
{
  g_autoptr (FbApplication) application = NULL;

  setlocale (LC_ALL, "");
  g_set_application_name ("Fuseboard");
  application = fb_application_new ();
  return g_application_run (G_APPLICATION (application), argc, argv);
}
