// Requests to the console's own server. Each failure is an Error with a sentence.

const PATIENCE_MS = 120_000;

export async function request(path, options = {}, patienceMs = PATIENCE_MS) {
  let response;
  try {
    response = await fetch(path, { ...options, signal: AbortSignal.timeout(patienceMs) });
  } catch {
    throw new Error("The console's server does not answer.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The console's server failed (${response.status}). See its log.`);
}

export async function get(path, patienceMs) {
  return (await request(path, {}, patienceMs)).json();
}

export async function post(path, value) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(value) })).json();
}

export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
