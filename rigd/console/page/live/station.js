// The daemon as this page knows it. `status` is null unless it is fresh.

import { get, pause, post } from "../shared/api.js";
import { orToast } from "../shared/toast.js";

const POLL_MS = 150;
const RETRY_MS = 500;
const STALE_MS = 2000;

export class Station {
  status = null;
  problem = null;
  #listeners = [];
  #staleTimer;
  #sending = Promise.resolve();

  /** Adds a listener, which gets the status and the one before it. Either may be null. */
  listen(listener) {
    this.#listeners.push(listener);
  }

  /** Sends commands in order, so that an instruction arrives before the start after it. */
  command(name, values = {}) {
    const send = () => orToast(post(`/page/commands/${name}`, values));
    return (this.#sending = this.#sending.then(send));
  }

  async follow() {
    for (;;) {
      const askedMs = performance.now();
      const [status, problem] = await get("/page/status", STALE_MS * 2).then(
        (answer) => [answer, null],
        (error) => [null, error.message],
      );
      const lifeMs = askedMs + STALE_MS - performance.now();
      if (problem || lifeMs > 0) this.#set(status, problem, lifeMs);
      await pause(problem ? RETRY_MS : POLL_MS);
    }
  }

  #set(status, problem, lifeMs) {
    const earlier = this.status;
    Object.assign(this, { status, problem });
    clearTimeout(this.#staleTimer);
    if (status) {
      this.#staleTimer = setTimeout(() => this.#set(null, "The station does not answer."), lifeMs);
    }
    // Each in its own task, so that one listener's mistake cannot end the polling.
    for (const listener of this.#listeners) queueMicrotask(() => listener(status, earlier));
  }
}
