//! Converts the repeated fields of messages.

pub(super) fn records<T, R: From<T>>(values: impl IntoIterator<Item = T>) -> Vec<R> {
    values.into_iter().map(R::from).collect()
}

pub(super) fn all<R, T>(records: Vec<R>, convert: impl FnMut(R) -> Option<T>) -> Option<Vec<T>> {
    records.into_iter().map(convert).collect()
}
