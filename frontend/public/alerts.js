// This browser's Web Push subscription. Looking at it and switching it give the state that it is in afterwards.

/** @typedef {"on" | "off" | "refused" | "insecure" | "unsupported" | "failed"} State */

const api = `${document.documentElement.dataset.base}/api/v1`;

/** @returns {Promise<State>} */
export async function pushState() {
  if (!isSecureContext) return "insecure";
  if (!("PushManager" in window)) return "unsupported";
  if (Notification.permission === "denied") return "refused";
  const subscription = await (await navigator.serviceWorker.getRegistration())?.pushManager.getSubscription();
  if (!subscription) return "off";
  // The hub forgets it with the sign-in, and keeps the language that it was last told in.
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(subscription) };
  const answer = await fetch(`${api}/push-subscriptions`, request).catch(() => null);
  return answer?.ok ? "on" : "failed";
}

/**
 * @param {boolean} isWanted
 * @returns {Promise<State>}
 */
export async function switchPush(isWanted) {
  try {
    if (isWanted && (await Notification.requestPermission()) !== "granted") return await pushState();
    const { pushManager } = await navigator.serviceWorker.ready;
    // An old one may be bound to another hub's key.
    await (await pushManager.getSubscription())?.unsubscribe();
    await fetch(`${api}/push-subscriptions`, { method: "DELETE" });
    if (isWanted) {
      const { key } = await (await fetch(`${api}/push-key`)).json();
      await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
    }
    return await pushState();
  } catch {
    return "failed";
  }
}

/** @returns {Promise<string>} Why the push service did not take the alert, or nothing if it did. */
export async function testPush() {
  try {
    const answer = await fetch(`${api}/push-tests`, { method: "POST" });
    return answer.ok ? "" : (await answer.json()).detail;
  } catch (error) {
    return String(error);
  }
}

/** Once nobody is signed in. */
export async function forgetNotifications() {
  navigator.setAppBadge?.(0).catch(() => {});
  const registration = await navigator.serviceWorker?.getRegistration();
  for (const notification of (await registration?.getNotifications?.()) ?? []) notification.close();
  await (await registration?.pushManager?.getSubscription())?.unsubscribe();
}
