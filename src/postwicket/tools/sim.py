"""The tools as Sim's custom tools: a schema, and the body of a JavaScript function."""

import json
from string import Template

from postwicket import toolspec

SECRETS = ("POSTWICKET_URL", "POSTWICKET_API_KEY", "POSTWICKET_INBOX_ID")

# Sim declares each argument that the model gave as a variable, and no others. Our own names are
# in a block, so that they clash with none.
_CODE = Template("""\
// Postwicket's $name, for the Code tab of a Sim custom tool.
// It needs the secrets $secrets.
{
  const origin = String({{POSTWICKET_URL}}).trim().replace(/\\/+$$/, '');
  const inbox = encodeURIComponent(String({{POSTWICKET_INBOX_ID}}).trim());
  try {
    const answer = await fetch(origin + '/v1/inboxes/' + inbox + '/tools/$name', {
      method: 'POST',
      headers: {
        Authorization: 'Bearer ' + String({{POSTWICKET_API_KEY}}).trim(),
        'Content-Type': 'application/json',
        '$budget_header': '$max_sends',
      },
      body: JSON.stringify({
$arguments
      }),
    });
    return await answer.json();
  } catch (failure) {
    const message = 'Postwicket did not answer. It is safe to make the same call again.';
    return { error: { code: 'unreachable', message } };
  }
}
""")


def files(max_sends: int) -> dict[str, str]:
    """Each file's name and text."""
    made = {}
    for tool in toolspec.offered(max_sends):
        arguments = [
            f"        {name}: typeof {name} === 'undefined' ? null : {name},"
            for name in tool.model_fields
        ]
        made[f"{tool.name}.json"] = json.dumps(tool.function(), indent=2) + "\n"
        made[f"{tool.name}.js"] = _CODE.substitute(
            name=tool.name,
            secrets=", ".join(SECRETS),
            budget_header=toolspec.BUDGET_HEADER,
            max_sends=max_sends,
            arguments="\n".join(arguments),
        )
    return made
