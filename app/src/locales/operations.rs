//! Strings about changes and alerts, in English and then in Russian.

strings! {
    @
    nothing_to_commit: "nothing to commit", "коммитить нечего";
    earlier_edits: "Includes edits from before this chat, which the commit takes too.",
        "Включает правки, сделанные до этого чата: они тоже войдут в коммит.";
    discard_ignored: "These files, which git ignores, are removed too: {}", "Удалятся и эти файлы, которые git игнорирует: {}";
    send_test_alert: "Send a test alert", "Отправить пробное уведомление";
    test_alert: "Test alert", "Пробное уведомление";
    test_alert_text: "Notifications reach this device.", "Уведомления доходят до этого устройства.";
    test_alert_sent: "The push service took it. If nothing shows, check the device’s notification settings.",
        "Служба доставки его приняла. Если оно не появилось, проверьте настройки уведомлений на устройстве.";
    test_alert_failed: "It was not delivered: {}", "Оно не доставлено: {}";
}

impl super::Strings {
    /// Its title and its text.
    pub fn test_alert(&self) -> [&'static str; 2] {
        [self.operations.test_alert, self.operations.test_alert_text]
    }
}
