import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    languageOptions: { sourceType: 'commonjs' },
    // `tsc` knows the globals, and reports the undefined ones.
    rules: { 'no-undef': 'off', 'prefer-const': 'error', eqeqeq: 'error' },
  },
  { files: ['**/*.mjs'], languageOptions: { sourceType: 'module' } },
];
