import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';

// Browser scripts declare the globals that they use in a `/* global document */` comment.
export default defineConfig(
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' },
  },
);
