// Function block "read". It trusts nothing in the trigger's body but the id, and asks Postwicket.
const id = <webhook.data.message_id>;
if (!id) return { answer: false, why: "The event is not about a mail." };

const response = await fetch({{POSTWICKET_URL}} + "/v1/messages/" + encodeURIComponent(id), {
  headers: { Authorization: "Bearer " + {{POSTWICKET_API_KEY}} },
});
const mail = await response.json();
if (!response.ok) throw new Error(mail.error.message);
if (mail.withheld) return { answer: false, why: "It is held for a person." };
if (mail.automatic) return { answer: false, why: "A machine sent it." };

const { inbox_id, from, subject } = mail;
return { answer: true, id, inbox_id, from, subject, text: mail.extracted_text ?? "" };
