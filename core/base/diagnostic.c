#include "base/diagnostic.h"

#include "base/json.h"

static const char *const severity_names[] = { "error", "warning", "note" };

FbDiagnostic *
fb_diagnostic_new_valist (FbSeverity severity, const char *node, const char *format, va_list args)
{
  FbDiagnostic *diagnostic = g_new0 (FbDiagnostic, 1);

  diagnostic->severity = severity;
  diagnostic->node = g_strdup (node);
  diagnostic->message = g_strdup_vprintf (format, args);
  return diagnostic;
}

FbDiagnostic *
fb_diagnostic_new (FbSeverity severity, const char *node, const char *format, ...)
{
  FbDiagnostic *diagnostic;
  va_list args;

  va_start (args, format);
  diagnostic = fb_diagnostic_new_valist (severity, node, format, args);
  va_end (args);
  return diagnostic;
}

void
fb_diagnostic_free (FbDiagnostic *diagnostic)
{
  if (!diagnostic)
    return;
  g_free (diagnostic->node);
  g_free (diagnostic->attr);
  g_free (diagnostic->port);
  g_free (diagnostic->message);
  g_free (diagnostic->fix);
  g_clear_pointer (&diagnostic->fixes, json_array_unref);
  g_free (diagnostic);
}

GPtrArray *
fb_diagnostics_new (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
}

const FbDiagnostic *
fb_diagnostics_find_error (GPtrArray *diagnostics)
{
  for (guint i = 0; diagnostics && i < diagnostics->len; i++)
    if (((FbDiagnostic *)diagnostics->pdata[i])->severity == FB_SEVERITY_ERROR)
      return diagnostics->pdata[i];
  return NULL;
}

void
fb_diagnostic_set_fix (FbDiagnostic *diagnostic, const char *format, ...)
{
  char *old = diagnostic->fix;
  va_list args;

  va_start (args, format);
  diagnostic->fix = g_strdup_vprintf (format, args);
  va_end (args);
  g_free (old);
}

void
fb_diagnostic_offer (FbDiagnostic *diagnostic, const char *label, JsonObject *edit)
{
  JsonObject *fix = NULL;

  FB_JSON_EACH_OBJECT (offered, diagnostic->fixes)
    if (g_strcmp0 (fb_json_get_string (offered, "label", NULL), label) == 0)
      fix = offered;
  if (!diagnostic->fixes)
    diagnostic->fixes = json_array_new ();
  if (!fix) {
    fix = fb_json_object ("label", fb_json_string (label), NULL);
    json_array_add_object_element (diagnostic->fixes, fix);
  }
  fb_json_push (fix, "edits", fb_json_from_object (edit));
}

void
fb_diagnostic_offer_attr (FbDiagnostic *diagnostic, const char *label, const char *attr,
                          JsonNode *value)
{
  fb_diagnostic_offer (diagnostic, label,
                       fb_json_object ("node", fb_json_string (diagnostic->node), "attr",
                                       fb_json_string (attr), "value",
                                       value ? value : fb_json_null (), NULL));
}

void
fb_diagnostic_offer_insert (FbDiagnostic *diagnostic, const char *label, const char *port,
                            const char *op, JsonObject *attrs)
{
  fb_diagnostic_offer (diagnostic, label,
                       fb_json_object ("node", fb_json_string (diagnostic->node), "port",
                                       fb_json_string (port), "insert", fb_json_string (op),
                                       "attrs", fb_json_from_object (attrs), NULL));
}

void
fb_diagnostic_offer_rename (FbDiagnostic *diagnostic, const char *label, const char *from,
                            const char *to, JsonNode *value)
{
  fb_diagnostic_offer_attr (diagnostic, label, from, NULL);
  fb_diagnostic_offer_attr (diagnostic, label, to, json_node_copy (value));
}

const char *
fb_severity_name (FbSeverity severity)
{
  return severity_names[severity];
}

char *
fb_diagnostic_format (const FbDiagnostic *diagnostic)
{
  GString *out = g_string_new (NULL);

  if (diagnostic->node && *diagnostic->node)
    g_string_append_printf (out, "%s: ", diagnostic->node);
  g_string_append (out, diagnostic->message);
  if (diagnostic->fix && *diagnostic->fix)
    g_string_append_printf (out, " %s", diagnostic->fix);
  return g_string_free (out, FALSE);
}

JsonObject *
fb_diagnostic_to_json (const FbDiagnostic *diagnostic)
{
  JsonObject *object = json_object_new ();

  /* These four are always there, if only as null, so that a script need not test for them. */
  json_object_set_string_member (object, "severity", fb_severity_name (diagnostic->severity));
  json_object_set_string_member (object, "node", diagnostic->node);
  json_object_set_string_member (object, "message", diagnostic->message);
  json_object_set_string_member (object, "fix", diagnostic->fix);
  fb_json_set (object, "attr", fb_json_string (diagnostic->attr));
  fb_json_set (object, "port", fb_json_string (diagnostic->port));
  if (diagnostic->line)
    json_object_set_int_member (object, "line", diagnostic->line);
  if (diagnostic->fixes)
    json_object_set_array_member (object, "fixes", json_array_ref (diagnostic->fixes));
  return object;
}

FbDiagnostic *
fb_diagnostic_from_json (JsonObject *object)
{
  JsonArray *fixes = fb_json_get_array (object, "fixes");
  FbDiagnostic *diagnostic =
    fb_diagnostic_new (FB_SEVERITY_ERROR, fb_json_get_string (object, "node", NULL), "%s",
                       fb_json_get_string (object, "message", ""));

  for (guint i = 0; i < G_N_ELEMENTS (severity_names); i++)
    if (g_str_equal (fb_json_get_string (object, "severity", ""), severity_names[i]))
      diagnostic->severity = i;
  diagnostic->fix = g_strdup (fb_json_get_string (object, "fix", NULL));
  diagnostic->attr = g_strdup (fb_json_get_string (object, "attr", NULL));
  diagnostic->port = g_strdup (fb_json_get_string (object, "port", NULL));
  diagnostic->line = (guint)fb_json_get_int (object, "line", 0);
  diagnostic->fixes = fixes ? json_array_ref (fixes) : NULL;
  return diagnostic;
}

void
fb_report_add_diagnostic (JsonObject *report, FbSeverity severity, const char *node,
                          const char *format, ...)
{
  va_list args;

  va_start (args, format);
  g_autoptr (FbDiagnostic) diagnostic = fb_diagnostic_new_valist (severity, node, format, args);
  va_end (args);
  fb_json_push (report, "diagnostics", fb_json_from_object (fb_diagnostic_to_json (diagnostic)));
}
