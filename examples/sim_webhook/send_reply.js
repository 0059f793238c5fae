// Function block after the agent. The model chooses the words, and never the recipient.
const mail = <read.result>;
const path = `/v1/inboxes/${mail.inbox_id}/messages/${mail.id}/reply`;

const response = await fetch({{POSTWICKET_URL}} + path, {
  method: "POST",
  headers: {
    Authorization: "Bearer " + {{POSTWICKET_API_KEY}},
    "Content-Type": "application/json",
    "Idempotency-Key": "answer-to-" + mail.id,
  },
  body: JSON.stringify({ text: <agent.content> }),
});
const { error, id } = await response.json();
if (!error) return { outcome: "queued", id };
if (error.code === "held_for_review") return { outcome: "held", id: error.details.draft_id };
// A second run for the same mail, in which the model chose other words.
if (error.code === "idempotency_key_reused") return { outcome: "already answered" };
throw new Error(error.message);
