//! ECMAScript's promises.
